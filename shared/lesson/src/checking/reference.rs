//! CPU references that several lessons share.

use crate::element::{self, Element, ElementType, Numeric};
use crate::{Expected, parallel};

/// Up to this many multiply-adds, the terms' magnitudes are summed exactly, at the price of a second product.
const SMALL_PRODUCT: usize = 1 << 31;

/// The row-major product of `a` (m × k) and `b` (k × n), computed in `f64`, with the tolerance of
/// [`Expected::sums`].
///
/// # Panics
/// If the lengths do not match the dimensions.
pub fn matmul<In: Element, Out: Element>(a: &[In], b: &[In], [m, n, k]: [usize; 3]) -> Expected<Out> {
    let (values, magnitudes) = product_and_magnitudes(In::TYPE, element::as_bytes(a), element::as_bytes(b), [m, n, k]);
    Expected::sums(values, magnitudes, k)
}

fn product_and_magnitudes(element: ElementType, a: &[u8], b: &[u8], [m, n, k]: [usize; 3]) -> (Vec<f64>, Vec<f64>) {
    let [mut a, mut b] = [a, b].map(|bytes| {
        const CHUNK: usize = 1 << 16;
        let mut wide = vec![0.0; bytes.len() / element.size()];
        parallel::for_chunks(&mut wide, CHUNK, |i, chunk| element.widen(&bytes[i * CHUNK * element.size()..], chunk));
        wide
    });
    let values = product(&a, &b, [m, n, k]);
    if values.len().saturating_mul(k) <= SMALL_PRODUCT {
        a.iter_mut().chain(&mut b).for_each(|x| *x = x.abs());
        return (values, product(&a, &b, [m, n, k]));
    }
    // Cauchy-Schwarz: Σ|a·b| ≤ ‖a‖‖b‖, which on noise is a third too much.
    let rows = parallel::map(m, |row| a[row * k..][..k].iter().map(|x| x * x).sum::<f64>().sqrt());
    let mut columns = vec![0.0; n];
    b.chunks(n).for_each(|row| columns.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x));
    (values, parallel::map(m * n, |index| rows[index / n] * columns[index % n].sqrt()))
}

/// The row-major product of `a` (m × k) and `b` (k × n), on all cores.
///
/// # Panics
/// If the lengths do not match the dimensions.
pub fn product(a: &[f64], b: &[f64], [m, n, k]: [usize; 3]) -> Vec<f64> {
    assert!(m.checked_mul(k) == Some(a.len()) && k.checked_mul(n) == Some(b.len()), "the shapes do not fit the data");
    let mut c = vec![0.0; m.saturating_mul(n)];
    let band = m.div_ceil(rayon::current_num_threads());
    parallel::for_chunks(&mut c, band * n, |number, c| {
        let (rows, a) = (c.len() / n, a[number * band * k..].as_ptr());
        let (a_stride, stride) = (k as isize, n as isize);
        // SAFETY: `a` has at least `rows` rows of k left, `b` is k × n and `c` is rows × n, all of them row-major.
        unsafe {
            matrixmultiply::dgemm(
                rows,
                k,
                n,
                1.0,
                a,
                a_stride,
                1,
                b.as_ptr(),
                stride,
                1,
                0.0,
                c.as_mut_ptr(),
                stride,
                1,
            )
        };
    });
    c
}

/// The transpose of a row-major matrix of this many columns.
#[doc(hidden)]
pub fn transposed(matrix: &[f64], columns: usize) -> Vec<f64> {
    let rows = matrix.len() / columns;
    crate::parallel::map(matrix.len(), |at| matrix[at % rows * columns + at / rows])
}

/// Replaces each row of `cols` values by its softmax. A row with NaN or +∞, or of nothing but −∞, becomes NaN.
pub fn softmax_in_place(values: &mut [f64], cols: usize) {
    // Short rows are handed out many at a time.
    parallel::for_chunks(values, 4096_usize.next_multiple_of(cols.max(1)), |_, rows| {
        for row in rows.chunks_mut(cols.max(1)) {
            let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            row.iter_mut().for_each(|x| *x = (*x - largest).exp());
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|x| *x /= total);
        }
    });
}

/// Philox4x32, as in `philox.cuh`: 128 random bits from a counter and a key.
pub fn philox<const ROUNDS: u32>(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    (0..ROUNDS).fold(counter, |[a, b, c, d], round: u32| {
        let (first, second) = (0xd2511f53 * u64::from(a), 0xcd9e8d57 * u64::from(c));
        let (k0, k1) =
            (key[0].wrapping_add(round.wrapping_mul(0x9e3779b9)), key[1].wrapping_add(round.wrapping_mul(0xbb67ae85)));
        [(second >> 32) as u32 ^ b ^ k0, second as u32, (first >> 32) as u32 ^ d ^ k1, first as u32]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::tests::noise;

    const SIZE: [usize; 3] = [9, 7, 8192];

    /// Whether a plain f32 loop passes, if `term` makes its terms.
    fn passes(a: &[f32], b: &[f32], is_noise: bool, term: impl Fn(usize, f32, f32) -> f32) -> bool {
        let [m, n, k] = SIZE;
        let c: Vec<f32> =
            (0..m * n).map(|i| (0..k).map(|j| term(j, a[i / n * k + j], b[j * n + i % n])).sum()).collect();
        let mut expected = matmul::<f32, f32>(a, b, SIZE);
        if is_noise {
            expected.reference.assume_noise();
        }
        expected.check("c", &[m, n], &c).is_ok()
    }

    #[test]
    fn the_product_is_row_major() {
        assert_eq!(
            product(&[1., 2., 3., 4., 5., 6.], &[1., 10., 100., 1000.], [3, 2, 2]),
            [201., 2010., 403., 4030., 605., 6050.]
        );
    }

    #[test]
    fn a_long_sum_passes_in_f32_but_not_in_tf32_or_with_a_term_dropped() {
        let tf32 = |x: f32| f32::from_bits((x.to_bits() + 0x1000) & !0x1fff);
        for seed in 0..5 {
            let (a, b) = (noise(seed, "a", 9 * 8192), noise(seed, "b", 7 * 8192));
            assert!(passes(&a, &b, true, |_, a, b| a * b));
            assert!(!passes(&a, &b, true, |_, a, b| tf32(a) * tf32(b)));
            assert!(!passes(&a, &b, true, |j, a, b| if j == 8191 { 0.0 } else { a * b }));
            let [a, b] = [a, b].map(|values| values.iter().map(|x| x.abs()).collect::<Vec<_>>());
            assert!(passes(&a, &b, true, |_, a, b| a * b), "terms of one sign");
        }
    }

    #[test]
    fn millions_of_terms_of_one_sign_drift_and_pass() {
        let terms: Vec<f32> = noise(0, "x", 1 << 22).iter().map(|x| x * x).collect();
        let exact: f64 = terms.iter().map(|&term| f64::from(term)).sum();
        let mut expected = Expected::<f32>::sums(vec![exact], vec![exact], terms.len());
        expected.reference.assume_noise();
        let sum: f32 = terms.iter().sum();
        assert!(expected.check("sum", &[1], &[sum]).unwrap() > 1e-3);
        assert!(expected.check("sum", &[1], &[0.9 * sum]).is_err());
    }

    #[test]
    fn users_data_may_round_the_same_way_every_time_or_underflow() {
        for value in [0.1, 0.7, 1e-22] {
            assert!(passes(&[value; 9 * 8192], &[value; 7 * 8192], false, |_, a, b| a * b), "{value}");
        }
    }
}
