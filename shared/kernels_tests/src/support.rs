//! The device, seeded random views, and comparisons.

use std::sync::{PoisonError, RwLock};

use cuda_kernels::{Array, Element, ErrorKind, Float, Gpu, Result, View, ViewMut};
use cuda_kernels_runtime::{Observer, element::as_bytes};

pub type Outcome = std::result::Result<(), Box<dyn std::error::Error>>;

/// Whether this run is on a real GPU, which can take far larger cases.
pub fn on_gpu() -> bool {
    std::env::var_os("CUDA_KERNELS_DEVICE").is_some_and(|device| device == "gpu")
}

/// Making a handle waits for its whole context, which would spoil another thread's capture.
static CAPTURES: RwLock<()> = RwLock::new(());

pub fn new_gpu() -> Result<Gpu> {
    let _no_capture = CAPTURES.write().unwrap_or_else(PoisonError::into_inner);
    Ok(Gpu::new(0)?.fetching_compiler())
}

/// Runs `body`, which may capture.
pub fn capturing<T>(body: impl FnOnce() -> T) -> T {
    let _capture = CAPTURES.read().unwrap_or_else(PoisonError::into_inner);
    body()
}

/// Runs a test. On the emulator, any out-of-bounds access, race or use of undefined memory fails it.
#[track_caller]
pub fn on_device(body: impl FnOnce(&Gpu) -> Outcome) {
    let run = || {
        let gpu = new_gpu()?;
        body(&gpu)?;
        Ok(gpu.synchronize()?)
    };
    if on_gpu() {
        return run().unwrap_or_else(|error: Box<dyn std::error::Error>| panic!("{error}"));
    }
    Observer { on_source: |name, text| cuda_emu::register_source(name, text), refusal: cuda_emu::take_refusal }
        .install();
    cuda_emu::test(run);
}

/// Runs `calls` once, and then again as a replayed graph, which must not have needed to allocate. `calls` should
/// overwrite its outputs, or reset them itself.
pub fn run_then_replay(gpu: &Gpu, mut calls: impl FnMut() -> Result<()>) -> Result<()> {
    calls()?;
    let graph = capturing(|| gpu.capture(calls))?;
    assert!(!graph.allocates(), "a second call allocated memory");
    gpu.replay(&graph)?;
    gpu.synchronize()
}

/// Asserts that a call was refused with this kind of error, which says `phrase`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, kind: ErrorKind, phrase: &str) {
    let error = result.err().expect("the call should have been refused");
    assert!(error.kind() == kind && error.to_string().contains(phrase), "{error:?}");
}

/// Asserts that each value is within `bound(index)` of the expected one. NaN and infinities match only themselves.
#[track_caller]
pub fn assert_close<T: Float>(what: &str, actual: &[T], expected: &[f64], bound: impl Fn(usize) -> f64) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (actual, &expected)) in actual.iter().map(|value| value.to_f64()).zip(expected).enumerate() {
        let is_close = expected.is_finite() && (actual - expected).abs() <= bound(index) + T::ROUNDOFF * expected.abs();
        let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
        assert!(is_close || is_same, "{what}: element {index} is {actual}, not {expected} ± {}", bound(index));
    }
}

pub fn wide<T: Float>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.to_f64()).collect()
}

/// SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Uniform in [-1, 1).
    pub fn noise<T: Float>(&mut self, len: usize) -> Vec<T> {
        (0..len).map(|_| T::from_f64(self.bits() as i64 as f64 / -(i64::MIN as f64))).collect()
    }
}

/// An array that lies in a larger one in a seeded random way: dense or with gaps, with its dimensions in any order,
/// and starting at any element. All around it is poison, which is NaN in every float.
pub struct Scattered<T> {
    memory: Array<T>,
    shape: Vec<usize>,
    /// The dimensions from outermost to innermost in memory.
    order: Vec<usize>,
    /// Each dimension's extent with its gap, in that order, and then the step between neighbours.
    padded: Vec<usize>,
    offset: usize,
    places: Vec<usize>,
}

impl<T: Element> Scattered<T> {
    /// Holds `values`, row after row. A third are dense and aligned, so that the direct paths are tried too.
    pub fn new(gpu: &Gpu, rng: &mut Rng, shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self> {
        let (shape, style) = (shape.as_ref().to_vec(), rng.below(6));
        let mut order: Vec<usize> = (0..shape.len()).collect();
        if style >= 4 {
            (1..order.len()).for_each(|last| order.swap(last, rng.below(last + 1)));
        }
        let mut padded: Vec<usize> = order.iter().map(|&axis| shape[axis]).collect();
        if style == 3 || style == 5 {
            padded.iter_mut().rev().take(2).for_each(|extent| *extent += rng.pick(&[0, 1, 3, 8]));
        }
        padded.push(if style == 5 { 1 + rng.below(2) } else { 1 });
        let offset = if style < 2 { 0 } else { rng.pick(&[0, 1, 2, 5, 8]) };

        let mut places = vec![offset];
        for (axis, &extent) in shape.iter().enumerate() {
            let inner = order.iter().position(|&other| other == axis).unwrap() + 1;
            let stride: usize = padded[inner..].iter().product();
            places = places.iter().flat_map(|place| (0..extent).map(move |index| place + index * stride)).collect();
        }
        assert_eq!(places.len(), values.len());
        let mut host = vec![poison(); offset + padded.iter().product::<usize>()];
        places.iter().zip(values).for_each(|(&place, &value)| host[place] = value);
        Ok(Self { memory: gpu.upload(&host, [host.len()])?, shape, order, padded, offset, places })
    }

    /// One that holds poison, for an output that must be written in full.
    pub fn output(gpu: &Gpu, rng: &mut Rng, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::new(gpu, rng, shape.as_ref(), &vec![poison(); shape.as_ref().iter().product()])
    }

    pub fn view(&self) -> View<'_, T> {
        arrange(self.memory.view(), &self.shape, &self.order, &self.padded, self.offset).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        arrange(self.memory.view_mut(), &self.shape, &self.order, &self.padded, self.offset).unwrap()
    }

    /// Its elements, row after row. Asserts that nothing around them has changed.
    #[track_caller]
    pub fn read(&self, gpu: &Gpu) -> Vec<T> {
        let mut host = gpu.download(&self.memory).unwrap();
        let values = self.places.iter().map(|&place| std::mem::replace(&mut host[place], poison())).collect();
        assert!(as_bytes(&host).iter().all(|&byte| byte == 0xff), "a write fell outside {:?}", self.view());
        values
    }
}

fn arrange<'a, T: Element, Access>(
    all: cuda_kernels::ViewOf<'a, T, Access>,
    shape: &[usize],
    order: &[usize],
    padded: &[usize],
    offset: usize,
) -> Result<cuda_kernels::ViewOf<'a, T, Access>> {
    let end = all.len();
    let mut view = all.slice(0, offset..end)?.reshape(padded)?.select(shape.len(), 0)?;
    for (place, &axis) in order.iter().enumerate() {
        view = view.slice(place, 0..shape[axis])?;
    }
    view.permute(
        (0..shape.len()).map(|axis| order.iter().position(|&other| other == axis).unwrap()).collect::<Vec<_>>(),
    )
}

fn poison<T: Element>() -> T {
    let mut value = [T::default()];
    cuda_kernels_runtime::element::as_bytes_mut(&mut value).fill(0xff);
    value[0]
}
