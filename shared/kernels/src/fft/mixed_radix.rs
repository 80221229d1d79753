//! Transforms of any length: by stages of mixed radix, and if a factor is too large for that, by Bluestein's convolution.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use cuda_kernels_runtime::{Program, SourceFile, grid};

use super::bluestein;
use super::power_of_two::{FORWARD, POINT_BYTES, Signals};
use super::stages::{self, Stages, has_only_small_factors};
use crate::handle::Call;
use crate::{Error, Gpu, Result};

pub(super) const HEADERS: &[SourceFile] =
    &[source!("complex.cuh"), source!("small_fft.cuh"), source!("small_dft.cuh"), source!("real.cuh")];

/// The bits of `EXTRAS` in mixed_radix.cu.
const REAL: i64 = 1;
const BEFORE: i64 = 2;
const AFTER: i64 = 4;
const CONVOLVED: i64 = 8;
const PAIRED: i64 = 16;

/// What the numbers of the input are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    Points,
    /// Real ones. Only the frequencies up to n / 2 are written.
    Real,
    /// Real ones, two for each point. The n + 1 frequencies of the real signal are written. It needs [`has_one_pass`].
    Pairs,
}

/// One transform, in all its passes.
#[derive(Clone, Copy)]
struct Transform {
    /// Its `sign` is not used.
    signals: Signals,
    inner: usize,
    /// Above 1, a signal is an image with this many rows.
    height: usize,
    /// The points of a signal in the input and in the output.
    lengths: [usize; 2],
    extras: i64,
    flips: [f32; 2],
    tables: [u64; 2],
}

/// Planning takes longer than a launch, so it is done once.
fn passes(gpu: &Gpu, n: usize, inner: usize, height: usize) -> Result<Arc<[Stages]>> {
    type Plans = BTreeMap<(usize, bool, usize, usize), Option<Arc<[Stages]>>>;
    static PLANS: Mutex<Plans> = Mutex::new(BTreeMap::new());
    let (mut plans, room) =
        (PLANS.lock().unwrap_or_else(PoisonError::into_inner), gpu.most_shared_bytes() / POINT_BYTES);
    let plan = plans.entry((n, inner > 1, height, room)).or_insert_with(|| match height {
        1 => stages::passes(n, inner, room).map(Into::into),
        _ => stages::of_image([height, n / height], room).map(|stages| [stages].into()),
    });
    plan.clone().ok_or_else(|| Error::shape(format!("{n} points cannot be cut into stages")))
}

/// Whether a block transforms `n` points by itself, with no convolution.
pub(super) fn has_one_pass(gpu: &Gpu, n: usize) -> bool {
    can_stride(gpu, n) && passes(gpu, n, 1, 1).is_ok_and(|passes| passes.len() == 1)
}

/// Whether the points of a signal may lie apart.
pub(super) fn can_stride(gpu: &Gpu, n: usize) -> bool {
    n > 1 && has_only_small_factors(n) && passes(gpu, n, 2, 1).is_ok()
}

/// The FFT lesson's rung, if `n` points take one launch of it.
pub fn program(gpu: &Gpu, n: usize) -> Option<Program> {
    let signals = Signals { from: 0, to: 0, batch: 0, n, sign: FORWARD };
    let stages = passes(gpu, n, 1, 1).ok().filter(|_| has_one_pass(gpu, n))?[0];
    Some(Transform::plain(signals, 1, Input::Points).program(gpu, &stages, 1))
}

/// Queues the transform of signals of more than one point, which lie `inner` elements apart. With one pass it may work in
/// place.
///
/// # Safety
/// The arrays must be live, and as long as `input` and `inner` make them. Above 1, `inner` needs [`can_stride`].
pub(super) unsafe fn queue(call: &mut Call, signals: Signals, inner: usize, input: Input) -> Result<()> {
    let (gpu, plain) = (call.gpu(), Transform::plain(signals, inner, input));
    if can_stride(gpu, signals.n) {
        // SAFETY: the caller's promise.
        return unsafe { plain.queue(gpu) };
    }

    // Both tables hold conjugates, so that one multiplication serves before the convolution and after it.
    let (n, length) = (signals.n, padded_length(signals.n));
    let chirp = call.table(("bluestein", n), (n + length) * POINT_BYTES, |call, chirp| {
        let (filter, spectrum) = (call.scratch(length * POINT_BYTES)?, chirp + (n * POINT_BYTES) as u64);
        let of_filter = Signals { from: filter, to: spectrum, batch: 1, n: length, sign: FORWARD };
        // SAFETY: the table has room for the chirp and the spectrum, and the scratch memory for the filter.
        unsafe {
            bluestein::make_tables(gpu, [chirp, filter], [n, length], -FORWARD)?;
            Transform { flips: [-1.0, 1.0], ..Transform::plain(of_filter, 1, Input::Points) }.queue(gpu)
        }
    })?;
    let (spectrum, padded) = (chirp + (n * POINT_BYTES) as u64, Signals { n: length, ..signals });
    let whole =
        Transform { signals: padded, flips: [plain.flips[0], -plain.flips[1]], tables: [chirp, spectrum], ..plain };
    // SAFETY: the caller's promise, and `between` has room for the padded signals.
    unsafe {
        if has_one_pass(gpu, length) {
            return Transform { extras: plain.extras | BEFORE | CONVOLVED | AFTER, ..whole }.queue(gpu);
        }
        let between = call.scratch(padded.points() * POINT_BYTES)?;
        let (signals, lengths, flips) = (Signals { to: between, ..padded }, [n, length], [whole.flips[0], -1.0]);
        Transform { signals, lengths, flips, extras: plain.extras | BEFORE | AFTER, ..whole }.queue(gpu)?;
        let (signals, lengths, flips) =
            (Signals { from: between, ..padded }, [length, plain.lengths[1]], [1.0, whole.flips[1]]);
        Transform { signals, lengths, flips, extras: AFTER, tables: [0, chirp], ..whole }.queue(gpu)
    }
}

/// Queues the transform of images of this `height`, both ways at once, and says whether a block could take one.
///
/// # Safety
/// The arrays must be live.
pub(super) unsafe fn queue_small_images(gpu: &Gpu, images: Signals, height: usize) -> Result<bool> {
    if height == 1 || passes(gpu, images.n, 1, height).is_err() {
        return Ok(false);
    }
    // SAFETY: the caller's promise.
    unsafe { Transform { height, ..Transform::plain(images, 1, Input::Points) }.queue(gpu) }.map(|()| true)
}

/// The shortest of a few lengths with quick stages in which a convolution of `n` points does not wrap round.
fn padded_length(n: usize) -> usize {
    [1, 3, 5, 9, 25]
        .map(|odd| odd * (2 * n - 1).max(2).div_ceil(odd).next_power_of_two())
        .into_iter()
        .fold(usize::MAX, usize::min)
}

impl Transform {
    fn plain(signals: Signals, inner: usize, input: Input) -> Self {
        let (written, extras) = match input {
            Input::Points => (signals.n, 0),
            Input::Real => (signals.n / 2 + 1, REAL),
            Input::Pairs => (signals.n + 1, PAIRED),
        };
        Self {
            signals,
            inner,
            height: 1,
            lengths: [signals.n, written],
            extras,
            flips: [signals.sign * FORWARD; 2],
            tables: [0; 2],
        }
    }

    /// For the pass that starts from transforms of length `done`.
    fn program(&self, gpu: &Gpu, stages: &Stages, done: usize) -> Program {
        let (n, is_first, is_last) = (self.signals.n, done == 1, done * stages.radix() == self.signals.n);
        let resident = stages.resident.min(gpu.most_shared_bytes() / (stages.count * stages.pitch * POINT_BYTES));
        let extras = self.extras & !if is_first { 0 } else { REAL | BEFORE } & !if is_last { 0 } else { AFTER };
        let [r1, r2, r3, r4] = stages.radices;
        let [read, written] = [if is_first { self.lengths[0] } else { n }, if is_last { self.lengths[1] } else { n }];
        let of_job = [
            ("N", n),
            ("DONE", done),
            ("INNER", self.inner),
            ("HEIGHT", self.height),
            ("READ", read),
            ("WRITTEN", written),
        ];
        let of_block =
            [("TEAM", stages.team), ("COUNT", stages.count), ("PITCH", stages.pitch), ("RESIDENT", resident)];
        let defines = of_job.into_iter().chain(of_block).chain([("R1", r1), ("R2", r2), ("R3", r3), ("R4", r4)]);
        let program = program!("mixed_radix.cu").headers(HEADERS).define("EXTRAS", extras);
        defines.fold(program, |program, (name, value)| program.define(name, value as i64))
    }

    /// # Safety
    /// Its arrays and tables must be live, and as long as it says.
    unsafe fn queue(&self, gpu: &Gpu) -> Result<()> {
        let (mut call, passes) = (gpu.call()?, passes(gpu, self.signals.n, self.inner, self.height)?);
        let (points, [flip_in, flip_out], [before, after]) =
            (self.signals.points() * self.inner, self.flips, self.tables);
        let (mut from, mut done, mut spare) = (self.signals.from, 1, [0; 2]);
        for (number, stages) in passes.iter().enumerate() {
            // The output may be shorter than the signals are on their way, so only the last pass writes it.
            if number < 2 && number + 1 < passes.len() {
                spare[number] = call.scratch(points * POINT_BYTES)?;
            }
            let to = if number + 1 == passes.len() { self.signals.to } else { spare[number % 2] };
            let (kernel, columns) = (gpu.load(&self.program(gpu, stages, done))?, points / stages.radix());
            let (threads, bytes) = ((stages.count * stages.team) as u32, stages.count * stages.pitch * POINT_BYTES);
            let config = grid::blocks_with_shared(&kernel, columns.div_ceil(stages.count), threads, bytes)?;
            // SAFETY: the caller's promise, and the arguments match the kernel's.
            unsafe { launch!(gpu, kernel, config, from, to, columns, flip_in, flip_out, before, after) }?;
            (from, done) = (to, done * stages.radix());
        }
        Ok(())
    }
}
