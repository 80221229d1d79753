//! Turns a description and the caller's buffers into the library's views and calls, checking them on the way.

#![allow(missing_docs)]

use cuda_kernels::{AttentionBackward, AttentionDecode, View, ViewMut, ViewOf};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result, check_buffer};

use crate::Attention;

const ALIGNMENT: u64 = 16;

/// Whether an array has a row for each query, or for each key.
#[derive(Clone, Copy)]
pub enum Side {
    Queries,
    Keys,
}

/// A checked description, for buffers that are used on one stream.
#[derive(Clone, Copy)]
pub struct Views<'a> {
    stream: &'a CudaStream,
    attention: &'a Attention<'a>,
    mask: Option<View<'a, f32>>,
}

/// Gives one of the library's calls the description's scale and mask.
macro_rules! with_scores {
    ($views:ident, $call:expr) => {{
        let call = $call.scale($views.attention.scale);
        if let Some(mask) = $views.mask { call.key_mask(mask) } else { call }
    }};
}

impl<'a> Views<'a> {
    pub fn new(stream: &'a CudaStream, attention: &'a Attention<'a>) -> Result<Self> {
        attention.check()?;
        let shape = [attention.batch, attention.capacity];
        let mask = attention.mask.map(|mask| -> Result<_> {
            check_buffer(stream, "the mask", mask, shape)?;
            Ok(View::new(mask, shape)?.slice(1, 0..attention.keys)?)
        });
        Ok(Self { stream, attention, mask: mask.transpose()? })
    }

    pub fn forward<T: Float>(self, qkv: [&'a dyn DevicePtr<T>; 3]) -> Result<cuda_kernels::Attention<'a, T>> {
        let [q, k, v] = self.read_qkv(qkv)?;
        let call = with_scores!(self, cuda_kernels::attention(q, k, v));
        Ok(if self.attention.causal { call.causal() } else { call })
    }

    pub fn backward<T: Float>(
        self,
        qkv: [&'a dyn DevicePtr<T>; 3],
        (out, log_sum_exp): (&'a dyn DevicePtr<T>, &'a dyn DevicePtr<f32>),
        d_out: &'a dyn DevicePtr<T>,
    ) -> Result<AttentionBackward<'a, T>> {
        let [q, k, v] = self.read_qkv(qkv)?;
        let (out, d_out) = (self.read("out", Side::Queries, out)?, self.read("d_out", Side::Queries, d_out)?);
        check_buffer(self.stream, "log_sum_exp", log_sum_exp, self.one_for_each_query())?;
        let log_sum_exp = View::new(log_sum_exp, self.one_for_each_query())?;
        let call = with_scores!(self, cuda_kernels::attention_backward(d_out, q, k, v, out, log_sum_exp));
        Ok(if self.attention.causal { call.causal() } else { call })
    }

    pub fn decode<T: Float>(self, qkv: [&'a dyn DevicePtr<T>; 3]) -> Result<AttentionDecode<'a, T>> {
        let [q, k, v] = self.read_qkv(qkv)?;
        Ok(with_scores!(self, cuda_kernels::attention_decode(q, k, v)))
    }

    pub fn log_sum_exp(self, buffer: &'a mut dyn DevicePtrMut<f32>) -> Result<ViewMut<'a, f32>> {
        check_buffer(self.stream, "log_sum_exp", buffer, self.one_for_each_query())?;
        Ok(ViewMut::new(buffer, self.one_for_each_query())?)
    }

    pub fn gradients<T: Float>(self, [dq, dk, dv]: [&'a mut dyn DevicePtrMut<T>; 3]) -> Result<[ViewMut<'a, T>; 3]> {
        Ok([self.write("dq", Side::Queries, dq)?, self.write("dk", Side::Keys, dk)?, self.write("dv", Side::Keys, dv)?])
    }

    pub fn read<T: Float>(self, name: &str, side: Side, buffer: &'a dyn DevicePtr<T>) -> Result<View<'a, T>> {
        check_buffer(self.stream, name, buffer, self.shape(side))?;
        aligned(name, buffer.device_ptr(self.stream).0)?;
        self.in_use(side, View::new(buffer, self.shape(side))?)
    }

    pub fn write<T: Float>(
        self,
        name: &str,
        side: Side,
        buffer: &'a mut dyn DevicePtrMut<T>,
    ) -> Result<ViewMut<'a, T>> {
        check_buffer(self.stream, name, buffer, self.shape(side))?;
        aligned(name, buffer.device_ptr_mut(self.stream).0)?;
        self.in_use(side, ViewMut::new(buffer, self.shape(side))?)
    }

    fn read_qkv<T: Float>(self, [q, k, v]: [&'a dyn DevicePtr<T>; 3]) -> Result<[View<'a, T>; 3]> {
        Ok([self.read("q", Side::Queries, q)?, self.read("k", Side::Keys, k)?, self.read("v", Side::Keys, v)?])
    }

    /// The tokens that count, as batch × heads × tokens × head size.
    fn in_use<T: Float, Access>(self, side: Side, whole: ViewOf<'a, T, Access>) -> Result<ViewOf<'a, T, Access>> {
        let by_head = if self.attention.by_token { whole.permute([0, 2, 1, 3])? } else { whole };
        Ok(match side {
            Side::Queries => by_head,
            Side::Keys => by_head.slice(2, 0..self.attention.keys)?,
        })
    }

    fn shape(self, side: Side) -> [usize; 4] {
        self.attention.shape(match side {
            Side::Queries => self.attention.queries,
            Side::Keys => self.attention.capacity,
        })
    }

    fn one_for_each_query(self) -> [usize; 3] {
        [self.attention.batch, self.attention.heads, self.attention.queries]
    }
}

fn aligned(name: &str, address: u64) -> Result<()> {
    match address % ALIGNMENT {
        0 => Ok(()),
        past => {
            Err(Error::input(format!("{name} must start at a multiple of {ALIGNMENT} bytes, and is {past} past one")))
        }
    }
}
