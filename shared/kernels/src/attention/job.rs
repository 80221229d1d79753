//! Turns the views of one call into what the kernels take, checking them on the way.

use cuda_kernels_runtime::{describe, grid};
use cudarc::driver::DeviceRepr;
use cudarc::driver::sys::CUtensorMap;

use super::position::Position;
use super::variant::{Cores, Variant};
use crate::handle::{Call, Operand};
use crate::tensor_core::tensor_map::{self, ALIGNMENT};
use crate::{Error, Float, Gpu, Result, Scalar, View, copy};

pub(super) const DIMENSIONS: &str = "batch x heads x tokens x head size";
/// The kernels count rows in an `int`, with room to round up to a tile.
const MOST_ROWS: usize = 1 << 30;
const HEAD_SIZES: [usize; 2] = [64, 128];

#[derive(Clone, Copy, Default)]
pub(super) struct Options<'a> {
    pub scale: Option<f32>,
    pub mask: Option<View<'a, f32>>,
    /// `None` unless it is causal.
    pub offset: Option<Scalar<'a, i32>>,
    pub most: Option<Cores>,
}

/// Which array one is: `QuerySide` and then `KeySide` in `attention.cuh`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Q,
    Out,
    DOut,
    Dq,
    K,
    V,
    Dk,
    Dv,
}

/// `Problem` in `attention.cuh`.
#[repr(C)]
#[derive(Default)]
pub struct Problem {
    of_q_and_k: [[usize; 3]; 2],
    mask: u64,
    batch: i32,
    heads: i32,
    queries: i32,
    pub(super) keys: i32,
    mask_pitch: i32,
    causal: i32,
    scale: f32,
    group: i32,
    pub(super) position: Position,
    settled_offset: i32,
    strides: [[usize; 3]; 8],
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Problem {}

/// One call of any pass. The arrays go through [`inputs`](Self::inputs) and then [`input`](Self::input) or
/// [`output`](Self::output), which complete the problem and the variant.
pub struct Job<'a> {
    pub call: Call<'a>,
    pub problem: Problem,
    pub(super) variant: Variant,
    pub(super) cores: Cores,
    /// As the caller gave them.
    pub(super) qkv: [Operand; 3],
    mask: Option<Operand>,
    /// Each staged output, and its home.
    staged: Vec<[Operand; 2]>,
}

impl<'a> Job<'a> {
    pub(super) fn new<T: Float>(gpu: &'a Gpu, [q, k, v]: [View<'a, T>; 3], options: Options<'a>) -> Result<Self> {
        let mut call = gpu.call()?;
        let qkv = [call.read("q", q)?, call.read("k", k)?, call.read("v", v)?];
        Self::checked(call, qkv, options, Variant::new::<T>(0, options.mask.is_some()))
    }

    fn checked(mut call: Call<'a>, qkv: [Operand; 3], options: Options<'a>, mut variant: Variant) -> Result<Self> {
        let [q, k, v] = qkv;
        let ([batch, heads, queries, head_size], [_, key_heads, keys, _]) =
            (q.extents(DIMENSIONS)?, k.extents(DIMENSIONS)?);
        k.must_be([batch, key_heads, keys, head_size])?;
        v.must_be(k.shape())?;
        if !heads.is_multiple_of(key_heads) {
            return Err(Error::shape(format!("q has {heads} heads, which is no multiple of the {key_heads} of k")));
        }
        for array in [q, k] {
            let rows = &array.shape()[..3];
            if rows.iter().map(|&extent| extent.max(1)).product::<usize>() > MOST_ROWS {
                let (name, rows) = (array.name, describe(rows));
                return Err(Error::shape(format!("{name} has {rows} rows, and may have 2^30 at most")));
            }
        }
        variant.head_size = (HEAD_SIZES.into_iter().find(|&size| size >= head_size))
            .ok_or_else(|| Error::shape(format!("the head size is {head_size}, and may be 128 at most")))?;
        let scale = options.scale.unwrap_or((head_size.max(1) as f64).sqrt().recip() as f32);
        if !(scale.is_normal() && scale > 0.0) {
            return Err(Error::argument(format!("the scale must be positive and finite, and is {scale}")));
        }
        let mask = call.read_some("the mask", options.mask)?;
        mask.map(|mask| mask.must_be([batch, keys])).transpose()?;
        let position = match options.offset {
            None | Some(Scalar::Host(0)) => None,
            Some(Scalar::Host(offset @ ..0)) => {
                return Err(Error::argument(format!("the causal offset is {offset}, and may not be negative")));
            }
            Some(offset) => Some(Position::new(&mut call, "the causal offset", offset, batch)?),
        };

        // The kernels divide by the heads. To have none is the same as to have no queries.
        let (heads, queries) = if heads == 0 { (key_heads, 0) } else { (heads, queries) };
        (variant.group, variant.has_offset) = (heads.checked_div(key_heads).unwrap_or(1), position.is_some());
        // Only the plainest kernels can sum over nothing.
        let best = if queries == 0 || keys == 0 { Cores::Plain } else { Cores::best(call.gpu(), variant) };
        let [batch, heads, queries, keys, group] = grid::as_ints([batch, heads, queries, keys, variant.group])?;
        let (causal, position) = (options.offset.is_some().into(), position.unwrap_or_default());
        let problem = Problem { batch, heads, queries, keys, causal, scale, group, position, ..Problem::default() };
        let cores = best.min(options.most.unwrap_or(best));
        Ok(Self { call, problem, variant, cores, qkv, mask, staged: Vec::new() })
    }

    /// The shape of an array that has one number for each query.
    pub(super) fn one_for_each_query(&self) -> &[usize] {
        &self.qkv[0].shape()[..3]
    }

    /// How many tiles of this many rows the queries of all the heads make.
    pub fn query_tiles(&self, rows: usize) -> usize {
        self.one_for_each_query()[..2].iter().product::<usize>() * self.qkv[0].shape()[2].div_ceil(rows)
    }

    pub(super) fn key_tiles(&self, rows: usize) -> usize {
        self.qkv[1].shape()[..2].iter().product::<usize>() * self.qkv[1].shape()[2].div_ceil(rows)
    }

    /// Q, K and V as the kernels can read them. It readies the mask too.
    pub fn inputs(&mut self) -> Result<[Operand; 3]> {
        if let Some(mask) = self.mask {
            let is_followed = mask.strides()[1] == 1 && mask.strides()[0] <= MOST_ROWS;
            let mask = if is_followed { mask } else { self.call.dense(mask)? };
            (self.problem.mask, self.problem.mask_pitch) = (mask.address, mask.strides()[0] as i32);
        }
        let [q, k, v] = self.qkv;
        Ok([self.input(Role::Q, q)?, self.input(Role::K, k)?, self.input(Role::V, v)?])
    }

    pub(super) fn input(&mut self, role: Role, array: Operand) -> Result<Operand> {
        let array =
            if self.can_follow(array) { array } else { self.call.zero_padded(array, self.variant.head_size)? };
        Ok(self.with_strides(role, array))
    }

    pub fn output(&mut self, role: Role, array: Operand) -> Result<Operand> {
        if self.can_follow(array) {
            return Ok(self.with_strides(role, array));
        }
        let [whole, part] = self.call.widened(array, self.variant.head_size)?;
        self.staged.push([part, array]);
        Ok(self.with_strides(role, whole))
    }

    /// Whether its rows are as long as the kernels', have no gaps, and can be moved 16 bytes at a time. TMA is promised
    /// no rows that overlap, as a broadcast's do.
    fn can_follow(&self, array: Operand) -> bool {
        let (head_size, strides) = (self.variant.head_size, array.strides());
        let suits = |&stride: &usize| stride >= head_size && (stride * array.element.size()).is_multiple_of(ALIGNMENT);
        (array.shape()[3], strides[3]) == (head_size, 1)
            && strides[..3].iter().all(suits)
            && array.address.is_multiple_of(ALIGNMENT as u64)
    }

    fn with_strides(&mut self, role: Role, array: Operand) -> Operand {
        let (all, first) = (&mut self.problem.strides, if role < Role::K { Role::Q } else { Role::K });
        all[role as usize].copy_from_slice(&array.strides()[..3]);
        self.variant.has_own_strides |= all[role as usize] != all[first as usize];
        self.problem.of_q_and_k = [Role::Q, Role::K].map(|role| all[role as usize]);
        array
    }

    /// Describes arrays to TMA, for `tma_tiles.cuh`. Those from `first_stored` on are written, a warp's rows at a time.
    pub fn maps<const N: usize>(arrays: [Operand; N], first_stored: usize) -> Result<tensor_map::TensorMaps<N>> {
        let mut maps = [CUtensorMap { opaque: [0; 16] }; N];
        for (index, array) in arrays.iter().enumerate() {
            let (size, box_rows) = (array.element.size(), if index < first_stored { 64 } else { 16 });
            let outer = [2, 1, 0].map(|axis| (array.shape()[axis], array.strides()[axis] * size));
            maps[index] = tensor_map::encode(array.address, array.shape()[3] * size, &outer, box_rows)?;
        }
        Ok(tensor_map::TensorMaps(maps))
    }

    pub fn finish(self) -> Result<()> {
        for &[staged, home] in &self.staged {
            // SAFETY: they have one shape, and are this call's scratch memory and one of its outputs.
            unsafe { copy::queue(self.call.gpu(), staged, home) }?;
        }
        self.call.finish()
    }
}
