//! The rungs, and the passes that the first two launch. The library launches the others'.

use cuda_kernels::internals::sort::{self as onesweep, Arrays};
use cuda_kernels::{Array, Gpu, SortKey, View, ViewMut, scan, sort, sort_pairs};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Error, Kernel, Result, Run, Rung, grid};

/// The block of the first two rungs.
const THREADS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    OneBit,
    LocalSort,
    Onesweep,
    OneTile,
}

/// An array, and where it is to go in sorted order.
pub type Move<'a, T> = (&'a CudaSlice<T>, &'a mut CudaSlice<T>);

/// A rung with its scratch memory, for any number of sorts of one length.
pub struct Sorter {
    gpu: Gpu,
    method: Method,
    /// Only the first two have any.
    scans: Option<Scans>,
    n: usize,
    pairs: bool,
}

/// In each pass one kernel counts digits, a scan turns the counts into places, and another kernel moves the keys there.
struct Scans {
    kernel: Kernel,
    counts: Array<u32>,
    starts: Array<u32>,
    passes: i32,
}

impl Sorter {
    /// Starts the rung's row, if it is to run.
    pub fn start<K: SortKey>(run: &mut Run, method: Method, n: usize, pairs: bool) -> Result<Option<Self>> {
        let for_keys = |rung: Rung| onesweep::for_keys(rung.program(), K::TYPE, pairs);
        // With the number of counts and of passes.
        let (program, scanned) = match method {
            Method::OneBit => (for_keys(lesson::rung!("1_one_bit.cu")), Some((n, 32))),
            Method::LocalSort => (for_keys(lesson::rung!("2_local_sort.cu")), Some((16 * n.div_ceil(THREADS), 8))),
            Method::Onesweep => (onesweep::program(K::TYPE, pairs), None),
            Method::OneTile => match onesweep::one_tile(K::TYPE, pairs, n) {
                Some(program) => (program, None),
                None => return Ok(None),
            },
        };
        let Some(kernel) = run.rung(Rung::of(program))? else { return Ok(None) };
        let gpu = Gpu::on_stream(&run.stream())?.fetching_compiler();
        let Some((len, passes)) = scanned else {
            // SAFETY: the kernel is the library's own, or the user's file with the same parameters.
            unsafe { gpu.substitute(kernel.loaded()) };
            return Ok(Some(Self { gpu, method, scans: None, n, pairs }));
        };
        let scans = Scans { kernel, counts: gpu.zeros([len])?, starts: gpu.zeros([len])?, passes };
        Ok(Some(Self { gpu, method, scans: Some(scans), n, pairs }))
    }

    pub fn sort<K: SortKey>(&mut self, keys: Move<K>, values: Option<Move<u32>>) -> Result<()> {
        if self.pairs && values.is_none() {
            return Err(Error::input("this sorter was made for pairs"));
        }
        let (gpu, shape) = (&self.gpu, [self.n]);
        let (keys, sorted) = (View::new(keys.0, shape)?, ViewMut::new(keys.1, shape)?);
        let values = match values {
            Some((from, to)) => Some((View::new(from, shape)?, ViewMut::new(to, shape)?)),
            None => None,
        };
        if self.method == Method::OneTile {
            return Ok(match values {
                Some((values, sorted_values)) => sort_pairs(keys, values).run(gpu, sorted, sorted_values),
                None => sort(keys).run(gpu, sorted),
            }?);
        }

        let mut call = gpu.call()?;
        let mut input = Arrays { keys: call.read("keys", keys)?.address, values: 0 };
        let mut output = Arrays { keys: call.write("sorted", sorted)?.address, values: 0 };
        if let Some((from, to)) = values {
            (input.values, output.values) =
                (call.read("values", from)?.address, call.write("sorted_values", to)?.address);
        }
        let Some(scans) = &mut self.scans else {
            // SAFETY: the arrays are this call's, and hold n elements.
            unsafe { onesweep::queue_passes(&mut call, K::TYPE, [input, output], self.n, 4) }?;
            return Ok(call.finish()?);
        };
        let spare = Arrays::scratch(&mut call, self.n, self.pairs)?;
        let (count, config) =
            (scans.kernel.function("count")?, grid::blocks(self.n.div_ceil(THREADS), THREADS as u32)?);
        let (stream, counts, starts, n) = (gpu.stream(), scans.counts.address(), scans.starts.address(), self.n as u32);
        for (pass, from, to) in Arrays::to_and_fro(input, spare, output, scans.passes) {
            // SAFETY: the arguments match the kernel's, and the arrays were checked or sized for n keys.
            unsafe { stream.launch_builder(&count).arg(&from).arg(&counts).arg(&n).arg(&pass).launch(config) }?;
            scan(&scans.counts).exclusive().run(gpu, &mut scans.starts)?;
            let mut builder = stream.launch_builder(&scans.kernel);
            // SAFETY: as above.
            unsafe { builder.arg(&from).arg(&to).arg(&starts).arg(&n).arg(&pass).launch(config) }?;
        }
        Ok(call.finish()?)
    }
}
