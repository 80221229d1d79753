//! Small dense matrices of `f64`, for the CPU reference.

/// Row after row.
#[derive(Clone, Default)]
pub struct Matrix {
    pub cols: usize,
    pub items: Vec<f64>,
}

/// Some rows of a matrix, perhaps transposed.
#[derive(Clone, Copy)]
pub struct View<'a> {
    items: &'a [f64],
    shape: [usize; 2],
    strides: [isize; 2],
}

impl Matrix {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { cols, items: vec![0.0; rows * cols] }
    }

    pub fn rows(&self) -> usize {
        self.items.len() / self.cols
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.items[row * self.cols..][..self.cols]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.items[row * self.cols..][..self.cols]
    }

    pub fn abs(&self) -> Self {
        Self { cols: self.cols, items: self.items.iter().map(|x| x.abs()).collect() }
    }

    pub fn norm(&self, row: usize) -> f64 {
        self.row(row).iter().map(|x| x * x).sum::<f64>().sqrt()
    }

    pub fn greatest_norm(&self) -> f64 {
        (0..self.rows()).map(|row| self.norm(row)).fold(0.0, f64::max)
    }

    pub fn view(&self, first: usize, rows: usize) -> View<'_> {
        let items = &self.items[first * self.cols..][..rows * self.cols];
        View { items, shape: [rows, self.cols], strides: [self.cols as isize, 1] }
    }

    pub fn all(&self) -> View<'_> {
        self.view(0, self.rows())
    }

    /// Adds `factor` · a · b to the rows from `first`.
    pub fn add_product(&mut self, first: usize, factor: f64, a: View, b: View) {
        let ([m, k], n) = (a.shape, self.cols);
        assert_eq!(b.shape, [k, n]);
        let c = self.items[first * n..][..m * n].as_mut_ptr();
        let ([a_down, a_across], [b_down, b_across]) = (a.strides, b.strides);
        let (a, b) = (a.items.as_ptr(), b.items.as_ptr());
        // SAFETY: a view's shape and strides stay inside its items, and `c` has m rows of n.
        unsafe {
            matrixmultiply::dgemm(m, k, n, factor, a, a_down, a_across, b, b_down, b_across, 1.0, c, n as isize, 1)
        };
    }

    /// `factor` · a · b
    pub fn product(factor: f64, a: View, b: View) -> Self {
        let mut c = Self::zeros(a.shape[0], b.shape[1]);
        c.add_product(0, factor, a, b);
        c
    }
}

impl View<'_> {
    pub fn transposed(self) -> Self {
        let ([rows, cols], [down, across]) = (self.shape, self.strides);
        Self { items: self.items, shape: [cols, rows], strides: [across, down] }
    }
}
