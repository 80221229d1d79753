//! A tensor map: what a tensor copy knows of the tensor in global memory, and of the box that it moves.
//!
//! Programs must treat its 128 bytes as opaque, so the layout is the emulator's own. All zeros is a map that
//! `tensormap.replace` can fill in.

use crate::isa::Type;

/// Where each field starts. Bytes 8 to 15 are left alone, since CUTLASS clears a bit there.
pub(crate) mod field {
    pub const ADDRESS: usize = 0;
    pub const STRIDES: usize = 16;
    /// Each size less one.
    pub const SIZES: usize = 48;
    pub const BOX: usize = 68;
    pub const STEPS: usize = 78;
    /// Less one.
    pub const RANK: usize = 83;
    pub const ELEMENT: usize = 84;
    pub const INTERLEAVE: usize = 85;
    pub const SWIZZLE: usize = 86;
    pub const FILL: usize = 87;
    pub const IS_IM2COL: usize = 88;
    pub const CORNERS: usize = 90;
}

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`. The first dimension is the innermost.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct TensorMap {
    pub address: u64,
    /// A `CUtensorMapDataType`.
    pub element: u32,
    pub rank: usize,
    pub sizes: [u64; 5],
    /// In bytes, of every dimension but the first.
    pub strides: [u64; 4],
    /// For im2col, the channels and the pixels.
    pub box_sizes: [u32; 5],
    pub steps: [u32; 5],
    pub interleave: u32,
    pub swizzle: u32,
    pub fill: u32,
    /// For im2col: how far the windows' first pixels start inside an image, and reach past it.
    pub corners: Option<[[i32; 3]; 2]>,
}

/// The most shared memory that an SM has.
const MAX_BOX_BYTES: u64 = 228 << 10;

impl TensorMap {
    pub const BYTES: usize = 128;

    /// The type of an element, and whether its reductions flush subnormals.
    pub(crate) fn element_type(&self) -> Option<(Type, bool)> {
        let names = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32", "f32", "f32"];
        Some((Type::named(names.get(self.element as usize)?)?, matches!(self.element, 10 | 12)))
    }

    pub(crate) fn is_tf32(&self) -> bool {
        matches!(self.element, 11 | 12)
    }

    /// The bytes of one step along the first dimension.
    pub(crate) fn unit(&self) -> usize {
        if self.interleave == 0 { self.element_type().map_or(1, |(ty, _)| ty.bytes()) } else { 8 << self.interleave }
    }

    /// The places that a box has along each dimension.
    pub(crate) fn counts(&self) -> Vec<usize> {
        let step = |axis: usize| {
            if self.corners.is_some() || (axis == 0 && self.interleave == 0) { 1 } else { self.steps[axis] }
        };
        (0..self.box_rank()).map(|axis| self.box_side(axis).div_ceil(step(axis)) as usize).collect()
    }

    /// An interleaved copy moves one group of channels, whatever its box says.
    fn box_side(&self, axis: usize) -> u32 {
        if self.interleave != 0 && self.corners.is_none() && axis + 2 == self.rank { 1 } else { self.box_sizes[axis] }
    }

    fn box_rank(&self) -> usize {
        if self.corners.is_some() { 2 } else { self.rank }
    }

    /// Says which of the driver's rules it breaks, if any.
    pub fn check(&self) -> Result<(), String> {
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
        let (ty, _) = self.element_type().ok_or("its data type is none that an H100 has")?;
        let (rank, is_im2col, alignment) =
            (self.rank, self.corners.is_some(), if self.interleave == 2 { 32 } else { 16 });
        require((1..=5).contains(&rank), "its rank must be from 1 to 5")?;
        require(rank >= 3 || (!is_im2col && self.interleave == 0), "im2col and interleaving need a rank of 3 or more")?;
        require(
            self.interleave <= 2 && self.swizzle <= 3 && self.fill <= 1,
            "its interleave, swizzle or fill is none that an H100 has",
        )?;
        require(self.fill == 0 || ty.format().is_some(), "only floats can be filled with NaN")?;
        require(self.address.is_multiple_of(alignment), &format!("its address must be a multiple of {alignment}"))?;
        require(
            self.sizes[..rank].iter().all(|size| (1..=1 << 32).contains(size)),
            "its sizes must be from 1 to 2^32",
        )?;
        if let Some(stride) =
            self.strides[..rank - 1].iter().find(|&&stride| stride % alignment != 0 || stride >= 1 << 40)
        {
            return Err(format!(
                "a stride of {stride} bytes must be a multiple of {alignment}, and below 2^40; pad the rows"
            ));
        }
        require(
            self.steps[..rank].iter().all(|step| (1..=8).contains(step)),
            "its element strides must be from 1 to 8",
        )?;
        for (axis, &size) in self.box_sizes[..self.box_rank()].iter().enumerate() {
            let most = if is_im2col && axis == 1 { 1024 } else { 256 };
            require(
                (1..=most).contains(&size),
                &format!("side {axis} of its box is {size}, and must be from 1 to {most}"),
            )?;
        }
        let (row, span) = (self.box_sizes[0] as usize * ty.bytes(), 16 << self.swizzle);
        require(row % 16 == 0, &format!("a row of its box has {row} bytes, and must have a multiple of 16"))?;
        let fits = self.swizzle == 0 || self.interleave != 0 || row <= span;
        require(fits, &format!("a row of its box has {row} bytes, and its swizzle allows {span}"))?;
        let bytes = self.counts().iter().map(|&count| count as u64).product::<u64>() * ty.bytes() as u64;
        require(
            bytes <= MAX_BOX_BYTES,
            &format!("its box has {bytes} bytes, which is more than an SM's shared memory"),
        )?;
        for (axis, [lower, upper]) in
            self.corners.iter().flat_map(|all| (0..rank - 2).map(|axis| (axis, all.map(|corner| corner[axis]))))
        {
            let reach = 1 << (16 / (rank - 2) - 1);
            let is_near = [lower, upper].iter().all(|corner| (-reach..reach).contains(corner));
            require(is_near, &format!("its corners must be from -{reach} to {}", reach - 1))?;
            require(i64::from(lower - upper) < self.sizes[axis + 1] as i64, "its corners leave no pixel between them")?;
        }
        Ok(())
    }

    /// It must have passed [`check`](Self::check).
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let mut put = |at: usize, width: usize, values: &[u64]| {
            (at..)
                .step_by(width)
                .zip(values)
                .for_each(|(at, value)| bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]))
        };
        put(field::ADDRESS, 8, &[self.address]);
        put(field::STRIDES, 8, &self.strides);
        put(field::SIZES, 4, &self.sizes.map(|size| size.saturating_sub(1)));
        put(field::BOX, 2, &self.box_sizes.map(u64::from));
        put(field::STEPS, 1, &self.steps.map(u64::from));
        put(
            field::RANK,
            1,
            &[self.rank as u32 - 1, self.element, self.interleave, self.swizzle, self.fill].map(u64::from),
        );
        put(field::IS_IM2COL, 1, &[self.corners.is_some().into()]);
        put(field::CORNERS, 2, &Vec::from_iter(self.corners.iter().flatten().flatten().map(|&corner| corner as u64)));
        bytes
    }

    /// Any bytes give a map, which may not pass [`check`](Self::check).
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let get = |at: usize, width: usize, index: usize| {
            bytes[at + width * index..][..width].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let corner = |side: usize| std::array::from_fn(|axis| (get(field::CORNERS, 2, 3 * side + axis) as i16).into());
        Self {
            address: get(field::ADDRESS, 8, 0),
            element: bytes[field::ELEMENT].into(),
            rank: usize::from(bytes[field::RANK]) + 1,
            sizes: std::array::from_fn(|axis| get(field::SIZES, 4, axis) + 1),
            strides: std::array::from_fn(|axis| get(field::STRIDES, 8, axis)),
            box_sizes: std::array::from_fn(|axis| get(field::BOX, 2, axis) as u32),
            steps: std::array::from_fn(|axis| bytes[field::STEPS + axis].into()),
            interleave: bytes[field::INTERLEAVE].into(),
            swizzle: bytes[field::SWIZZLE].into(),
            fill: bytes[field::FILL].into(),
            corners: (bytes[field::IS_IM2COL] != 0).then(|| [corner(0), corner(1)]),
        }
    }

    /// The coordinates of each row of the box at `corner`, in the order of shared memory. `tap` moves im2col's pixels.
    pub(crate) fn rows(&self, corner: &[i64], tap: &[i64]) -> Vec<[i64; 5]> {
        let (counts, mut at) = (self.counts(), [0; 5]);
        at[..self.rank].copy_from_slice(corner);
        // Along each dimension, the first place after a carry, and the place that causes one.
        let span = |axis: usize| match self.corners {
            Some(_) if axis == self.rank - 1 => [0, i64::MAX],
            Some([lower, upper]) => [lower[axis - 1].into(), self.sizes[axis] as i64 + i64::from(upper[axis - 1])],
            None => [corner[axis], corner[axis] + i64::from(self.box_side(axis))],
        };
        let next_row = |_| {
            let mut row = at;
            row[1..].iter_mut().zip(tap).for_each(|(place, offset)| *place += offset);
            for (axis, place) in at[..self.rank].iter_mut().enumerate().skip(1) {
                *place += i64::from(self.steps[axis]);
                if *place < span(axis)[1] {
                    break;
                }
                *place = span(axis)[0];
            }
            row
        };
        (0..counts[1..].iter().product()).map(next_row).collect()
    }

    /// The address of a row's element 0, unless the row lies outside the tensor.
    pub(crate) fn start_of(&self, row: &[i64; 5]) -> Option<u64> {
        (1..self.rank).try_fold(self.address, |address, axis| {
            let place = u64::try_from(row[axis]).ok().filter(|&place| place < self.sizes[axis])?;
            Some(address.wrapping_add(place.wrapping_mul(self.strides[axis - 1])))
        })
    }
}

/// Where the 16 bytes that would lie at `offset` go, if rows of `span` bytes are swizzled. The pattern goes by the address,
/// and starts `phase` rows of 128 bytes late.
#[inline(always)]
pub(crate) fn swizzled(offset: usize, span: usize, phase: usize) -> usize {
    offset ^ ((offset >> 7).wrapping_sub(phase) & (span / 16 - 1)) << 4
}
