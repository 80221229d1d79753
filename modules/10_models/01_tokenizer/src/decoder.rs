//! The launches that turn ids on the device back into bytes there.

use byte_pair::Tokenizer;
use cuda_kernels::{Gpu, View, ViewMut, scan};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Error, Kernel, Result, Rung, grid};

use crate::encoder::threads;
use crate::tables::{Memory, Spellings};

pub const DECODE: Rung = lesson::rung!("decode.cu");

pub struct Decoder<'g> {
    gpu: &'g Gpu,
    tokenizer: &'g Tokenizer,
    spellings: Spellings,
    _memory: Memory,
}

/// Ids on the device, all of which are tokens, and the arrays that their decoding goes through.
pub struct Ids {
    ids: CudaSlice<u32>,
    lengths: CudaSlice<u32>,
    offsets: CudaSlice<u32>,
    /// How long their text is.
    pub bytes: usize,
}

impl<'g> Decoder<'g> {
    pub fn new(gpu: &'g Gpu, tokenizer: &'g Tokenizer) -> Result<Self> {
        let mut memory = Memory::new(gpu.stream());
        Ok(Self { gpu, tokenizer, spellings: Spellings::upload(tokenizer, &mut memory)?, _memory: memory })
    }

    /// There must be at least one.
    pub fn upload(&self, ids: &[u32]) -> Result<Ids> {
        let length =
            |&id| self.tokenizer.bytes_of(id).map(<[u8]>::len).ok_or_else(|| Error::input(format!("{id} is no token")));
        let (stream, bytes) = (self.gpu.stream(), ids.iter().map(length).sum::<Result<usize>>()?);
        grid::as_ints([ids.len(), bytes])?;
        let (lengths, offsets) = (stream.alloc_zeros(ids.len())?, stream.alloc_zeros(ids.len())?);
        Ok(Ids { ids: stream.clone_htod(ids)?, lengths, offsets, bytes })
    }

    /// `kernel` is [`DECODE`], and `text` has `ids.bytes` bytes.
    pub fn decode(&self, kernel: &Kernel, ids: &mut Ids, text: &mut CudaSlice<u8>) -> Result<()> {
        assert_eq!(text.len(), ids.bytes);
        let (Ids { ids, lengths, offsets, .. }, Spellings { bytes, starts }) = (ids, &self.spellings);
        let (stream, measure, shape) = (self.gpu.stream(), kernel.function("measure")?, [ids.len()]);
        let (count, config) = (ids.len() as i32, threads(ids.len())?);
        // SAFETY: the arguments match the kernel's, and every id is in the tables.
        unsafe {
            stream.launch_builder(&measure).arg(starts).arg(&*ids).arg(&mut *lengths).arg(&count).launch(config)
        }?;
        scan(View::new(&*lengths, shape)?).exclusive().run(self.gpu, ViewMut::new(&mut *offsets, shape)?)?;
        let mut launch = stream.launch_builder(kernel);
        // SAFETY: as above, and `text` is as long as the tokens together.
        unsafe { launch.arg(bytes).arg(starts).arg(&*ids).arg(&*offsets).arg(text).arg(&count).launch(config) }?;
        Ok(())
    }
}
