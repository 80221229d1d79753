//! The rungs, and the passes that each launches.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, PushKernelArg};
use lesson::{Error, Kernel, Result, Rung, SourceFile, check_buffer, grid};
use scan::look_back::{LookBack, PREFIX_HEADER};

use crate::{Key, MAX_KEYS};

const HEADERS: &[SourceFile] = &[lesson::source!("keys.cuh"), PREFIX_HEADER];
/// The block of the first two rungs.
const SMALL_BLOCK: usize = 256;
const HISTOGRAM_THREADS: u32 = 1024;
const THREADS: usize = 256;
const DIGITS: usize = 256;

/// The keys in a tile of Onesweep. Values take half of the shared memory.
pub const fn tile(pairs: bool) -> usize {
    THREADS * if pairs { 19 } else { 38 }
}

pub fn check_length(n: usize) -> Result<()> {
    if n > MAX_KEYS {
        return Err(Error::input(format!("a sort takes {MAX_KEYS} keys at most, and this has {n}")));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    OneBit,
    LocalSort,
    Onesweep,
}

impl Method {
    pub fn rung<K: Key>(self, pairs: bool) -> Rung {
        let rung = match self {
            Self::OneBit => lesson::rung!("1_one_bit.cu"),
            Self::LocalSort => lesson::rung!("2_local_sort.cu"),
            Self::Onesweep => lesson::rung!("3_onesweep.cu")
                .define("THREADS", THREADS as i64)
                .define("PER_THREAD", (tile(pairs) / THREADS) as i64),
        };
        rung.headers(HEADERS).define("KEY", K::KIND).define("PAIRS", pairs.into())
    }
}

/// Device addresses, as in keys.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
struct Arrays {
    keys: u64,
    values: u64,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Arrays {}

/// What a rung needs in order to place the keys.
enum Tables {
    Scanned { counts: CudaSlice<u32>, starts: CudaSlice<u32>, scan: LookBack, passes: i32 },
    Onesweep { totals: CudaSlice<u32>, status: CudaSlice<u32> },
}

/// A rung with its scratch memory, for any number of sorts of one length.
pub struct Sorter<K> {
    kernel: Kernel,
    tables: Tables,
    /// Keys, and then values if there are any.
    spare: CudaSlice<u32>,
    n: usize,
    pairs: bool,
    key: PhantomData<K>,
}

impl<K: Key> Sorter<K> {
    /// # Safety
    /// `kernel` must have the parameters of `method.rung::<K>(pairs)`, and keep within the same arrays.
    pub unsafe fn new(method: Method, kernel: Kernel, stream: &Arc<CudaStream>, n: usize, pairs: bool) -> Result<Self> {
        check_length(n)?;
        let scanned = |len, passes| -> Result<Tables> {
            let (counts, starts) = (stream.alloc_zeros(len)?, stream.alloc_zeros(len)?);
            Ok(Tables::Scanned { counts, starts, scan: LookBack::load(stream, len)?, passes })
        };
        let tables = match method {
            Method::OneBit => scanned(n, 32)?,
            Method::LocalSort => scanned(16 * n.div_ceil(SMALL_BLOCK), 8)?,
            Method::Onesweep => Tables::Onesweep {
                totals: stream.alloc_zeros(4 * DIGITS)?,
                status: stream.alloc_zeros(n.div_ceil(tile(pairs)) * DIGITS + 1)?,
            },
        };
        // SAFETY: the first pass writes all of it before the second reads it.
        let spare = unsafe { stream.alloc((n * (1 + usize::from(pairs))).max(1)) }?;
        Ok(Self { kernel, tables, spare, n, pairs, key: PhantomData })
    }

    pub fn sort_keys(&mut self, keys: &impl DevicePtr<K>, sorted: &mut impl DevicePtrMut<K>) -> Result<()> {
        if self.pairs {
            return Err(Error::input("this sorter was made for pairs"));
        }
        self.sort(keys, sorted, [0, 0])
    }

    pub fn sort_pairs(
        &mut self,
        keys: &impl DevicePtr<K>,
        values: &impl DevicePtr<u32>,
        sorted: &mut impl DevicePtrMut<K>,
        sorted_values: &mut impl DevicePtrMut<u32>,
    ) -> Result<()> {
        let stream = self.spare.stream().clone();
        check_buffer(&stream, "values", values, [self.n])?;
        check_buffer(&stream, "sorted_values", sorted_values, [self.n])?;
        let ((from, _reading), (to, _writing)) = (values.device_ptr(&stream), sorted_values.device_ptr_mut(&stream));
        self.sort(keys, sorted, [from, to])
    }

    fn sort(&mut self, keys: &impl DevicePtr<K>, sorted: &mut impl DevicePtrMut<K>, values: [u64; 2]) -> Result<()> {
        let (stream, kernel) = (self.spare.stream().clone(), &self.kernel);
        check_buffer(&stream, "keys", keys, [self.n])?;
        check_buffer(&stream, "sorted", sorted, [self.n])?;
        if self.n == 0 {
            return Ok(());
        }
        let ((keys, _reading), (sorted, _writing)) = (keys.device_ptr(&stream), sorted.device_ptr_mut(&stream));
        let (spare, _using) = self.spare.device_ptr_mut(&stream);
        let (input, output) = (Arrays { keys, values: values[0] }, Arrays { keys: sorted, values: values[1] });
        let spare = Arrays { keys: spare, values: spare + (size_of::<u32>() * self.n) as u64 };
        // The keys go to and fro. The passes are even in number, so they end in the output.
        let ends_of = |pass: i32| match pass {
            0 => (input, spare),
            _ if pass % 2 == 1 => (spare, output),
            _ => (output, spare),
        };

        let n = self.n as u32;
        match &mut self.tables {
            Tables::Scanned { counts, starts, scan, passes } => {
                let count = kernel.function("count")?;
                let config = grid::blocks(self.n.div_ceil(SMALL_BLOCK), SMALL_BLOCK as u32)?;
                for pass in 0..*passes {
                    let (from, to) = ends_of(pass);
                    let mut builder = stream.launch_builder(&count);
                    // SAFETY: the arguments match the kernel's, and the arrays were checked or sized for n keys.
                    unsafe { builder.arg(&from).arg(&mut *counts).arg(&n).arg(&pass).launch(config) }?;
                    drop(builder);
                    scan.launch(counts, starts, true)?;
                    let mut builder = stream.launch_builder(kernel);
                    // SAFETY: as above.
                    unsafe { builder.arg(&from).arg(&to).arg(&*starts).arg(&n).arg(&pass).launch(config) }?;
                }
            }
            Tables::Onesweep { totals, status } => {
                let (histogram, tiles) = (kernel.function("histogram")?, self.n.div_ceil(tile(self.pairs)));
                let blocks = tiles.min(grid::resident_blocks(stream.context(), &histogram, HISTOGRAM_THREADS)?);
                let config = grid::blocks(blocks, HISTOGRAM_THREADS)?;
                stream.memset_zeros(totals)?;
                // SAFETY: the arguments match the kernel's, and the arrays were checked or sized for n keys.
                unsafe { stream.launch_builder(&histogram).arg(&input).arg(&mut *totals).arg(&n).launch(config) }?;
                let config = grid::blocks(tiles, THREADS as u32)?;
                for pass in 0..4 {
                    let (from, to) = ends_of(pass);
                    stream.memset_zeros(status)?;
                    let mut builder = stream.launch_builder(kernel);
                    builder.arg(&from).arg(&to).arg(&*totals).arg(&mut *status).arg(&n).arg(&pass);
                    // SAFETY: as above.
                    unsafe { builder.launch(config) }?;
                }
            }
        }
        Ok(())
    }
}
