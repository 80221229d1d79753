//! One element decides a maximum, so a kernel that skips some is wrong only when the peak is among those. These cases
//! move the peak from place to place.

use cuda_kernels::internals::reduce::{THREADS, TILE};
use cudarc::driver::CudaSlice;
use lesson::{Error, Expected, Result, Run};

use crate::Peak;

/// Above every other element of these cases.
const PEAK: f32 = 3.0;
const VECTOR: usize = 4;

/// The places that a case of `n` elements tries, in a rung that does or does not load vectors.
pub fn places(peak: Option<Peak>, n: usize, loads_vectors: bool) -> Vec<usize> {
    // Thread 33 × i is lane i of warp i.
    let threads = (0..32).map(|i| (i, 33 * i));
    let per_load = THREADS as usize * VECTOR;
    match peak {
        Some(Peak::EachThread) => threads.map(|(_, thread)| thread % n).collect(),
        // Meanwhile it passes through each of a thread's loads, in two blocks, and each component of a vector.
        Some(Peak::EachLoad) if loads_vectors => {
            let component = |i: usize| (i + i * per_load / TILE) % VECTOR;
            threads.map(|(i, thread)| (i * per_load + thread * VECTOR + component(i)) % n).collect()
        }
        _ => Vec::new(),
    }
}

/// Fails unless `launch` finds a peak at each of `places` in `values`.
pub fn find_each(
    run: &Run,
    values: &[f32],
    places: &[usize],
    mut launch: impl FnMut(&CudaSlice<f32>, &mut CudaSlice<f32>) -> Result<()>,
) -> Result<()> {
    let stream = run.stream();
    for &place in places {
        let (mut x, mut result) = (stream.clone_htod(values)?, stream.alloc_zeros(1)?);
        stream.memcpy_htod(&[PEAK], &mut x.slice_mut(place..=place))?;
        launch(&x, &mut result)?;
        let found = stream.clone_dtoh(&result)?[0];
        if found != PEAK {
            return Err(Error::failure(format!("it missed the maximum, {PEAK:?} at x[{place}], and gave {found:?}")));
        }
    }
    Ok(())
}

/// The same for a user's `solve`.
pub fn offer_each(run: &mut Run, values: &[f32], places: &[usize]) -> Result<()> {
    for &place in if run.wants_solve() { places } else { &[] } {
        let mut x = values.to_vec();
        x[place] = PEAK;
        run.solve(&[("x", &x)], &mut run.output("result", [1], Expected::exact(vec![PEAK]))?)?;
    }
    Ok(())
}
