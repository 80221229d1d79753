//! The launches that turn a text on the device into ids there. The host waits for none of them.

use std::sync::Arc;

use byte_pair::{Pattern, Tokenizer};
use cuda_kernels::{Gpu, View, ViewMut, scan};
use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, HostSlice, LaunchConfig, PushKernelArg,
};
use lesson::{Kernel, Result, Rung, SourceFile, grid};

use crate::tables::{Memory, Tables, is_like_llama3};

const HEADERS: &[SourceFile] =
    &[lesson::source!("job.cuh"), lesson::source!("lookup.cuh"), lesson::source!("piece.cuh")];

/// The kernels that merge short pieces. All else is the same for every rung.
pub const RUNGS: [Rung; 4] = [
    lesson::rung!("1_thread_per_piece.cu").headers(HEADERS),
    lesson::rung!("2_warp_per_piece.cu").headers(HEADERS),
    lesson::rung!("3_whole_words.cu").headers(HEADERS),
    lesson::rung!("4_queued.cu").headers(HEADERS),
];
const CLASSIFY: Rung = lesson::rung!("classify.cu").headers(HEADERS);
const SPLIT: Rung = lesson::rung!("split.cu").entry("mark_starts").headers(HEADERS);
const MERGE_LONG: Rung = lesson::rung!("merge_long.cu").headers(HEADERS);
const COMPACT: Rung = lesson::rung!("compact.cu").entry("count_starts").headers(HEADERS);

const THREADS: u32 = 256;
const WARP: usize = 32;
/// Kernels read whole words, up to this far past the text's end.
const PADDING: usize = 16;
/// What an [`Encoder`] allocates for each byte of text, rounded up. Most of it is for the worst case, and untouched.
pub const MEMORY_PER_BYTE: f64 = 23.5;

/// `Job` in `job.cuh`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy)]
struct Job {
    text: u64,
    kinds: u64,
    start_bits: u64,
    starts: u64,
    pieces: u64,
    outcomes: u64,
    tokens: u64,
    long_pieces: u64,
    other_ends: u64,
    trees: u64,
    bytes: u32,
}

// SAFETY: it is plain numbers, laid out as in C.
unsafe impl DeviceRepr for Job {}

pub struct Encoder<'g> {
    gpu: &'g Gpu,
    pattern: Pattern,
    tables: Tables,
    job: Job,
    text: CudaSlice<u8>,
    long_pieces: CudaSlice<u32>,
    /// For each group of 32 bytes or pieces, and one more: a count, and the sum of the counts before it.
    counts: CudaSlice<u32>,
    offsets: CudaSlice<u32>,
    pieces: CudaSlice<u32>,
    _memory: Memory,
}

impl<'g> Encoder<'g> {
    /// For texts of up to `room` bytes, which have been through [`prepare`](crate::tables::prepare).
    pub fn new(gpu: &'g Gpu, tokenizer: &Tokenizer, room: usize) -> Result<Self> {
        grid::as_ints([room])?;
        let (stream, groups) = (gpu.stream(), room.div_ceil(WARP) + 1);
        let mut memory = Memory::new(stream);
        let text = stream.alloc_zeros(room + PADDING)?;
        let (long_pieces, pieces) = (stream.alloc_zeros(groups)?, stream.alloc_zeros(1)?);
        let job = Job {
            text: text.device_ptr(stream).0,
            kinds: memory.reserve::<u32>(room.div_ceil(4))?,
            start_bits: memory.reserve::<u32>(groups - 1)?,
            starts: memory.reserve::<u32>(room + 1)?,
            pieces: pieces.device_ptr(stream).0,
            outcomes: memory.reserve::<u32>(room)?,
            tokens: memory.reserve::<u32>(room)?,
            long_pieces: long_pieces.device_ptr(stream).0,
            other_ends: memory.reserve::<u32>(room)?,
            trees: memory.reserve::<u32>(room + room / 8)?,
            bytes: 0,
        };
        let (counts, offsets) = (stream.alloc_zeros(groups)?, stream.alloc_zeros(groups)?);
        let (pattern, tables) = (tokenizer.pattern(), Tables::upload(tokenizer, &mut memory)?);
        Ok(Self { gpu, pattern, tables, job, text, long_pieces, counts, offsets, pieces, _memory: memory })
    }

    /// Queues the copy of a text to the device.
    ///
    /// # Safety
    /// It must be valid UTF-8, or the kernels will follow a broken character out of bounds.
    pub unsafe fn upload(&mut self, text: &(impl HostSlice<u8> + ?Sized)) -> Result<()> {
        let bytes = text.len();
        self.stream().memcpy_htod(text, &mut self.text.slice_mut(..bytes))?;
        // What a longer text left here could look like the rest of a character.
        self.stream().memset_zeros(&mut self.text.slice_mut(bytes..bytes + PADDING))?;
        self.job.bytes = bytes as u32;
        Ok(())
    }

    /// Encodes the uploaded text, which is not empty, with one of the [`RUNGS`]. Ids that `ids` has no room for are
    /// counted all the same.
    pub fn encode(&mut self, rung: &Kernel, ids: &mut CudaSlice<u32>, count: &mut CudaSlice<u32>) -> Result<()> {
        self.split()?;
        self.stream().memset_zeros(&mut self.long_pieces.slice_mut(..1))?;
        self.launch(rung, self.resident(rung)?)?;
        let merge_long = MERGE_LONG.load(self.gpu.context())?;
        self.launch(&merge_long, self.resident(&merge_long)?)?;
        self.gather(ids, count)
    }

    fn split(&mut self) -> Result<()> {
        let (stream, bytes) = (self.stream(), self.job.bytes as usize);
        let (classify, split) = (CLASSIFY.load(stream.context())?, SPLIT.load(stream.context())?);
        self.launch(&classify, threads(bytes.div_ceil(4))?)?;
        self.launch(&classify.function("mark_added")?, threads(bytes.div_ceil(4))?)?;
        self.launch(&split, threads(bytes)?)?;
        if is_like_llama3(self.pattern) {
            self.launch(&split.function("split_runs")?, threads(bytes)?)?;
        }

        let (count_starts, groups) = (COMPACT.load(stream.context())?, self.groups());
        // SAFETY: the arguments match the kernel's, and `counts` has an element for each group.
        unsafe { stream.launch_builder(&count_starts).arg(&self.job).arg(&mut self.counts).launch(threads(groups)?) }?;
        self.scan_counts()?;
        stream.memcpy_dtod(&self.offsets.slice(groups - 1..groups), &mut self.pieces)?;
        let list_starts = count_starts.function("list_starts")?;
        // SAFETY: the arguments match the kernel's, and there are no more pieces than bytes.
        unsafe { stream.launch_builder(&list_starts).arg(&self.job).arg(&self.offsets).launch(threads(groups)?) }?;
        Ok(())
    }

    fn gather(&mut self, ids: &mut CudaSlice<u32>, count: &mut CudaSlice<u32>) -> Result<()> {
        let (stream, groups, room) = (self.stream(), self.groups(), ids.len() as u32);
        let compact = COMPACT.load(stream.context())?;
        let (count_ids, gather_ids) = (compact.function("count_ids")?, compact.function("gather_ids")?);
        let config = self.resident(&gather_ids)?;
        stream.memset_zeros(&mut self.counts.slice_mut(..groups))?;
        // SAFETY: the arguments match the kernel's, and there are no more groups of pieces than of bytes.
        unsafe { stream.launch_builder(&count_ids).arg(&self.job).arg(&mut self.counts).launch(config) }?;
        self.scan_counts()?;
        // SAFETY: the arguments match the kernel's, and it stays within `room`.
        unsafe {
            stream.launch_builder(&gather_ids).arg(&self.job).arg(&self.offsets).arg(ids).arg(&room).launch(config)
        }?;
        Ok(stream.memcpy_dtod(&self.offsets.slice(groups - 1..groups), count)?)
    }

    /// There is one group too many, so that its offset is the total.
    fn groups(&self) -> usize {
        (self.job.bytes as usize).div_ceil(WARP) + 1
    }

    fn scan_counts(&mut self) -> Result<()> {
        let shape = [self.groups()];
        let (counts, mut offsets) = (self.counts.slice(..shape[0]), self.offsets.slice_mut(..shape[0]));
        Ok(scan(View::new(&counts, shape)?).exclusive().run(self.gpu, ViewMut::new(&mut offsets, shape)?)?)
    }

    fn launch(&self, kernel: &CudaFunction, config: LaunchConfig) -> Result<()> {
        // SAFETY: the kernel takes these two, whose arrays are alive and as large as the text can need.
        unsafe { self.stream().launch_builder(kernel).arg(&self.tables).arg(&self.job).launch(config) }?;
        Ok(())
    }

    /// The grid for a kernel that loops over the pieces, whose number only the device knows.
    fn resident(&self, kernel: &CudaFunction) -> Result<LaunchConfig> {
        grid::blocks(grid::resident_blocks(self.gpu.context(), kernel, THREADS)?, THREADS)
    }

    fn stream(&self) -> &'g Arc<CudaStream> {
        self.gpu.stream()
    }
}

/// A grid of at least this many threads.
pub fn threads(count: usize) -> Result<LaunchConfig> {
    grid::blocks(count.div_ceil(THREADS as usize), THREADS)
}
