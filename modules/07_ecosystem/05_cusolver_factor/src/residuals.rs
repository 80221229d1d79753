//! Checks factors by multiplying them out again in `f64`. Comparing them with a reference's would not do: signs and
//! orders are a matter of choice.

use lesson::{Error, Result, parallel, reference};

/// A row-major matrix on the host.
#[derive(Clone)]
pub struct Matrix {
    pub shape: [usize; 2],
    pub values: Vec<f64>,
}

impl Matrix {
    pub fn new(shape @ [rows, columns]: [usize; 2], element: impl Fn(usize, usize) -> f64 + Sync) -> Self {
        Self { shape, values: parallel::map(rows * columns, |at| element(at / columns, at % columns)) }
    }

    pub fn from_columns(shape: [usize; 2], values: &[f32]) -> Self {
        Self::new(shape, |row, column| values[column * shape[0] + row].into())
    }

    pub fn to_columns(&self) -> Vec<f32> {
        self.transposed().values.into_iter().map(|x| x as f32).collect()
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.shape[1] + column]
    }

    pub fn transposed(&self) -> Self {
        Self::new([self.shape[1], self.shape[0]], |row, column| self.at(column, row))
    }

    fn times(&self, other: &Self) -> Self {
        let ([m, k], n) = (self.shape, other.shape[1]);
        Self { shape: [m, n], values: reference::product(&self.values, &other.values, [m, n, k]) }
    }

    fn with_columns_scaled(&self, scales: &[f32]) -> Self {
        Self::new(self.shape, |row, column| self.at(row, column) * f64::from(scales[column]))
    }

    fn norm(&self) -> f64 {
        self.values.iter().map(|x| x * x).sum::<f64>().sqrt()
    }
}

/// ‖got − wanted‖ / `scale`, if that is as small as a stable algorithm makes it: a few roundings for each row.
fn small(what: &str, got: &Matrix, wanted: &Matrix, scale: f64) -> Result<f64> {
    let difference = Matrix::new(wanted.shape, |row, column| got.at(row, column) - wanted.at(row, column));
    let (error, limit) = (
        difference.norm() / scale.max(f64::MIN_POSITIVE),
        2.0 * (wanted.shape[0] + 8) as f64 * f64::from(f32::EPSILON),
    );
    if error <= limit {
        Ok(error)
    } else {
        Err(Error::failure(format!("{what} is off by {error:.1e}, and may be by {limit:.1e}")))
    }
}

fn orthonormal(name: &str, columns: &Matrix) -> Result<f64> {
    let identity = Matrix::new([columns.shape[1]; 2], |row, column| f64::from(row == column));
    small(&format!("{name}ᵀ·{name} = I"), &columns.transposed().times(columns), &identity, identity.norm())
}

pub fn cholesky(a: &Matrix, factored: &Matrix) -> Result<f64> {
    let l = Matrix::new(a.shape, |row, column| if column <= row { factored.at(row, column) } else { 0.0 });
    small("L·Lᵀ = A", &l.times(&l.transposed()), a, a.norm())
}

/// The residual is weighed against ‖A‖·‖x‖, since a stable solver promises nothing about the error in x itself.
pub fn solution(a: &Matrix, x: &[f32], b: &[f32]) -> Result<f64> {
    let [x, b] = [x, b].map(|vector| Matrix::from_columns([vector.len(), 1], vector));
    small("A·x = b", &a.times(&x), &b, a.norm() * x.norm() / (a.shape[0] as f64).sqrt())
}

pub fn qr(a: &Matrix, q: &Matrix, factored: &Matrix) -> Result<f64> {
    let r = Matrix::new([a.shape[1]; 2], |row, column| if row <= column { factored.at(row, column) } else { 0.0 });
    Ok(small("Q·R = A", &q.times(&r), a, a.norm())?.max(orthonormal("Q", q)?))
}

pub fn eigen(a: &Matrix, vectors: &Matrix, values: &[f32]) -> Result<f64> {
    if !values.is_sorted() {
        return Err(Error::failure("the eigenvalues do not ascend"));
    }
    Ok(small("A·V = V·Λ", &a.times(vectors), &vectors.with_columns_scaled(values), a.norm())?
        .max(orthonormal("V", vectors)?))
}

pub fn svd(a: &Matrix, u: &Matrix, values: &[f32], vt: &Matrix) -> Result<f64> {
    if !values.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b) {
        return Err(Error::failure("the singular values do not descend to zero or above"));
    }
    let error = small("U·Σ·Vᵀ = A", &u.with_columns_scaled(values).times(vt), a, a.norm())?;
    Ok(error.max(orthonormal("U", u)?).max(orthonormal("V", &vt.transposed())?))
}

#[test]
fn right_factors_pass_and_wrong_ones_fail() {
    let matrix = |columns: [f32; 4]| Matrix::from_columns([2, 2], &columns);
    let (a, swap, identity) =
        (matrix([4.0, 0.0, 0.0, 1.0]), matrix([0.0, 1.0, 1.0, 0.0]), matrix([1.0, 0.0, 0.0, 1.0]));
    assert!(
        cholesky(&a, &matrix([2.0, 0.0, 9.0, 1.0])).is_ok() && cholesky(&a, &matrix([2.0, 0.001, 0.0, 1.0])).is_err()
    );
    assert!(solution(&a, &[1.0, 2.0], &[4.0, 2.0]).is_ok() && solution(&a, &[1.0, f32::NAN], &[4.0, 2.0]).is_err());
    assert!(qr(&a, &identity, &a).is_ok() && qr(&a, &a, &identity).is_err());
    assert!(eigen(&a, &swap, &[1.0, 4.0]).is_ok() && eigen(&a, &identity, &[1.0, 4.0]).is_err());
    assert!(svd(&a, &identity, &[4.0, 1.0], &identity).is_ok() && svd(&a, &swap, &[1.0, 4.0], &swap).is_err());
}
