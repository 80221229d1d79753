//! Times a rung on a GPU: CUDA events, a cold L2, a warm-up, and the median.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute, CUevent, CUevent_flags, CUresult};
use cudarc::driver::{CudaContext, CudaEvent, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use toolkit::Image;

use super::turns::Turn;
use crate::{Error, Kernel, Result, Rung};

const EVICT: Rung = crate::rung!("evict.cu");
const THREADS: usize = 256;
const BYTES_PER_THREAD: usize = 16;
/// Several times any L2 so far, and long enough to read that the host has queued the timed work before it ends.
pub(crate) const LEAST_EVICTED: usize = 256 << 20;

/// So many evictions in a row last about half a millisecond, in which even a slow host gets through a library's call.
pub(crate) const LONG_HEAD_START: usize = 8;

/// From here on, three runs are enough, and a warm-up changes nothing.
const SLOW_MS: f64 = 100.0;
const MOST_REPEATS: usize = 21;
const BUDGET_MS: f64 = 500.0;

/// Times work with a cold L2 cache.
pub struct Timer {
    stream: Arc<CudaStream>,
    evict: Kernel,
    junk: CudaSlice<u8>,
    events: [CudaEvent; 2],
}

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

impl Timer {
    /// For work on this stream.
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let context = stream.context();
        let l2 = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.unsigned_abs() as usize;
        let junk = stream.alloc_zeros(LEAST_EVICTED.max(4 * l2).next_multiple_of(THREADS * BYTES_PER_THREAD))?;
        let event = || context.new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        Ok(Self { stream: stream.clone(), evict: EVICT.load(context)?, junk, events: [event()?, event()?] })
    }

    /// The kernel that empties L2, as a file's contents, for a process that times its own launches.
    pub fn eviction_code(context: &CudaContext) -> Result<Vec<u8>> {
        Ok(match crate::kernel::toolkit_for(context)?.compile(&EVICT.program().source(None))?.image {
            Image::Ptx(text) => text.into_bytes(),
            Image::Cubin(bytes) => bytes,
        })
    }

    /// The least of a few such times, for choosing among ways to do a job.
    pub fn quickest(&self, launch: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        let _turn = Turn::alone();
        (0..5).try_fold(f64::MAX, |least, _| Ok(least.min(self.time_after(LONG_HEAD_START, launch)?)))
    }

    /// The milliseconds that one call of `launch` takes on the GPU.
    pub fn time(&self, launch: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        self.time_after(1, launch)
    }

    /// The host queues the work while the GPU is busy with these `evictions`.
    pub(crate) fn time_after(&self, evictions: usize, launch: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        let blocks = (self.junk.len() / (THREADS * BYTES_PER_THREAD)) as u32;
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 };
        for _ in 0..evictions {
            // SAFETY: the buffer has 16 bytes for each thread, and holds the zeros that keep the kernel from writing.
            unsafe { self.stream.launch_builder(&self.evict).arg(&self.junk).launch(config) }?;
        }

        let [start, stop] = &self.events;
        start.record(&self.stream)?;
        launch()?;
        stop.record(&self.stream)?;
        self.stream.context().synchronize()?;
        elapsed_ms(start, stop)
    }
}

/// The milliseconds between two completed events that were made with timing on.
///
/// cudarc's own `elapsed_ms` calls a function that drivers before CUDA 12.8 lack; this works with them too.
pub fn elapsed_ms(start: &CudaEvent, stop: &CudaEvent) -> Result<f64> {
    let elapsed = ["cuEventElapsedTime_v2", "cuEventElapsedTime"].into_iter().find_map(|name| {
        // SAFETY: the driver is loaded and stays so, and both functions have this signature.
        unsafe { sys::culib().get::<ElapsedTime>(name) }.ok().map(|function| *function)
    });
    let elapsed = elapsed.ok_or_else(|| Error::unavailable("the driver cannot time events"))?;
    let mut ms = 0.0;
    // SAFETY: both events are alive.
    unsafe { elapsed(&mut ms, start.cu_event(), stop.cu_event()) }.result()?;
    Ok(ms.into())
}

#[derive(Debug, PartialEq)]
pub(crate) struct Times {
    pub median: f64,
    pub spread: f64,
    pub repeats: usize,
}

impl Times {
    /// There must be at least one.
    pub fn of(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        let repeats = times.len();
        let (median, quarter) = (times[repeats / 2], repeats / 4);
        Self { median, spread: (times[repeats - 1 - quarter] - times[quarter]) / median, repeats }
    }
}

/// Takes as many samples as suit the rung, given the time of its first run. `sample` is told if it is the last.
pub(crate) fn measure(first: f64, sample: &mut dyn FnMut(bool) -> Result<f64>) -> Result<Times> {
    let turn = Turn::alone();
    // The first run may have loaded a library, so the second says how slow the rung is.
    let second = sample(false)?;
    let (mut times, repeats) = if second >= SLOW_MS {
        (if turn.has_company() { vec![second] } else { vec![first, second] }, 3)
    } else {
        sample(false)?;
        (Vec::new(), ((BUDGET_MS / second) as usize).clamp(5, MOST_REPEATS) | 1)
    };
    while times.len() < repeats {
        times.push(sample(times.len() + 1 == repeats)?);
    }
    Ok(Times::of(times))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure_series(first: f64, series: impl IntoIterator<Item = f64>) -> Times {
        let (mut series, mut ended) = (series.into_iter(), false);
        let times = measure(first, &mut |last| {
            assert!(!std::mem::replace(&mut ended, last));
            Ok(series.next().unwrap())
        });
        assert!(ended);
        times.unwrap()
    }

    #[test]
    fn a_quick_rung_is_warmed_up_and_a_slow_one_runs_three_times() {
        let quick = measure_series(900.0, [2.0, 50.0].into_iter().chain((0..21).rev().map(f64::from)));
        assert_eq!(quick, Times { median: 10.0, spread: 1.0, repeats: 21 });
        assert_eq!(measure_series(220.0, [200.0, 180.0]), Times { median: 200.0, spread: 0.2, repeats: 3 });
    }
}
