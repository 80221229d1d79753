//! Turns a description and the caller's buffers into what the kernels take, checking them on the way.

use cudarc::driver::sys::{CUdeviceptr, CUtensorMap};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceRepr};
use lesson::{Error, InUse, Result};
use tensor_cores::tensor_map;

use crate::Attention;

/// `BOX_ROWS` in `tma_tiles.cuh`, and the rows of a box that is stored.
pub(super) const LOADED_ROWS: usize = 64;
pub(super) const STORED_ROWS: usize = 16;
const ALIGNMENT: u64 = 16;

/// `Problem` in `attention.cuh`.
#[repr(C)]
pub(super) struct Problem {
    of_queries: [usize; 3],
    of_keys: [usize; 3],
    mask: CUdeviceptr,
    /// The batch, the heads, the queries, the keys and the capacity.
    sizes: [i32; 5],
    causal: i32,
    scale: f32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Problem {}

/// Whether an array has a row for each query, or for each key.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Queries,
    Keys,
}

/// The buffers of one call. As for [`InUse`], it must live until the launches are queued.
pub(super) struct Arguments<'a> {
    attention: &'a Attention<'a>,
    in_use: InUse<'a>,
    pub problem: Problem,
}

impl<'a> Arguments<'a> {
    pub fn new(stream: &'a CudaStream, attention: &'a Attention<'a>) -> Result<Self> {
        attention.check()?;
        stream.context().bind_to_thread()?;
        let Attention { batch, heads, queries, keys, capacity, causal, scale, .. } = *attention;
        let mut in_use = InUse::new(stream);
        let problem = Problem {
            of_queries: attention.strides(queries),
            of_keys: attention.strides(capacity),
            mask: attention.mask.map_or(Ok(0), |mask| in_use.read("the mask", mask, [batch, capacity]))?,
            sizes: [batch, heads, queries, keys, capacity].map(|size| size as i32),
            causal: causal.into(),
            scale,
        };
        Ok(Self { attention, in_use, problem })
    }

    pub fn read<T>(&mut self, name: &str, side: Side, buffer: &'a dyn DevicePtr<T>) -> Result<CUdeviceptr> {
        aligned(name, self.in_use.read(name, buffer, self.attention.shape(self.tokens(side).1))?)
    }

    pub fn write<T>(&mut self, name: &str, side: Side, buffer: &'a mut dyn DevicePtrMut<T>) -> Result<CUdeviceptr> {
        aligned(name, self.in_use.write(name, buffer, self.attention.shape(self.tokens(side).1))?)
    }

    pub fn read_qkv<T>(&mut self, [q, k, v]: [&'a dyn DevicePtr<T>; 3]) -> Result<[CUdeviceptr; 3]> {
        Ok([self.read("q", Side::Queries, q)?, self.read("k", Side::Keys, k)?, self.read("v", Side::Keys, v)?])
    }

    pub fn read_log_sum_exp(&mut self, buffer: &'a dyn DevicePtr<f32>) -> Result<CUdeviceptr> {
        self.in_use.read("log_sum_exp", buffer, self.one_for_each_query())
    }

    pub fn write_log_sum_exp(&mut self, buffer: &'a mut dyn DevicePtrMut<f32>) -> Result<CUdeviceptr> {
        self.in_use.write("log_sum_exp", buffer, self.one_for_each_query())
    }

    /// Describes an array of 16-bit floats to TMA.
    pub fn map(&self, address: CUdeviceptr, side: Side, box_rows: usize) -> Result<CUtensorMap> {
        let (Attention { batch, heads, head_size, .. }, (tokens, room)) = (*self.attention, self.tokens(side));
        let [sequence, head, token] = self.attention.strides(room).map(|stride| stride * size_of::<u16>());
        let outer = [(tokens, token), (heads, head), (batch, sequence)];
        tensor_map::encode(address, head_size * size_of::<u16>(), &outer, box_rows)
    }

    /// How many tokens that side has, and how many its arrays have room for.
    fn tokens(&self, side: Side) -> (usize, usize) {
        match side {
            Side::Queries => (self.attention.queries, self.attention.queries),
            Side::Keys => (self.attention.keys, self.attention.capacity),
        }
    }

    fn one_for_each_query(&self) -> [usize; 3] {
        [self.attention.batch, self.attention.heads, self.attention.queries]
    }
}

fn aligned(name: &str, address: CUdeviceptr) -> Result<CUdeviceptr> {
    match address % ALIGNMENT {
        0 => Ok(address),
        past => {
            Err(Error::input(format!("{name} must start at a multiple of {ALIGNMENT} bytes, and is {past} past one")))
        }
    }
}
