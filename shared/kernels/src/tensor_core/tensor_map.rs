//! Describes matrices to Hopper's copy engine, TMA.

use cudarc::driver::DeviceRepr;
use cudarc::driver::sys::{self, CUdeviceptr, CUtensorMap};

use crate::Result;

/// TMA and 16-byte loads need every row to start at a multiple of this.
pub const ALIGNMENT: usize = 16;
/// `TILE_BYTES` in `product.cuh`.
pub const BOX_BYTES: usize = 128;

/// Rows of bytes on the device, one straight after another.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub address: CUdeviceptr,
    pub rows: usize,
    pub row_bytes: usize,
}

impl Matrix {
    pub fn is_aligned(&self) -> bool {
        (self.address as usize).is_multiple_of(ALIGNMENT) && self.row_bytes.is_multiple_of(ALIGNMENT)
    }
}

/// A kernel's argument that is a struct of maps, such as `TensorMaps` in `tma.cuh`.
#[repr(C)]
pub struct TensorMaps<const N: usize = 3>(pub [CUtensorMap; N]);

// SAFETY: it has the layout of the kernels' struct.
unsafe impl<const N: usize> DeviceRepr for TensorMaps<N> {}

impl TensorMaps {
    /// Takes A, B and C, each with the height of its boxes. A matrix that is not aligned gets a blank map.
    pub fn new(matrices: [(Matrix, usize); 3]) -> Result<Self> {
        let mut maps = [CUtensorMap { opaque: [0; 16] }; 3];
        for (map, (matrix, box_rows)) in maps.iter_mut().zip(matrices).filter(|(_, (matrix, _))| matrix.is_aligned()) {
            *map = encode(matrix.address, matrix.row_bytes, &[(matrix.rows, matrix.row_bytes)], box_rows)?;
        }
        Ok(Self(maps))
    }
}

/// A map of swizzled boxes, 128 bytes wide, in an array of rows. `outer` has the extent and the stride in bytes of each
/// dimension but the one along a row, innermost first. A box has `box_rows` of the first of them, and one of the rest.
pub fn encode(
    address: CUdeviceptr,
    row_bytes: usize,
    outer: &[(usize, usize)],
    box_rows: usize,
) -> Result<CUtensorMap> {
    encode_boxes(address, row_bytes, outer, [box_rows, BOX_BYTES], true)
}

/// As [`encode`], with boxes of this many rows and bytes. In shared memory a swizzled row takes 128 bytes, however
/// narrow it is.
pub fn encode_boxes(
    address: CUdeviceptr,
    row_bytes: usize,
    outer: &[(usize, usize)],
    [box_rows, box_bytes]: [usize; 2],
    is_swizzled: bool,
) -> Result<CUtensorMap> {
    use sys::CUtensorMapL2promotion::{CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B};
    use sys::CUtensorMapSwizzle::{CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_SWIZZLE_NONE};
    let shape: Vec<u64> = [row_bytes].into_iter().chain(outer.iter().map(|pair| pair.0)).map(|n| n as u64).collect();
    let strides: Vec<u64> = outer.iter().map(|pair| pair.1 as u64).collect();
    let steps = vec![1; shape.len()];
    let box_shape = [&[box_bytes as u32, box_rows as u32], &steps[..]].concat();
    // L2 fetches ahead by so many bytes. Where the rows of a box straddle its lines, the larger amount slows TMA down.
    let straddles = strides.iter().take(1).chain([&address]).any(|bytes| !bytes.is_multiple_of(BOX_BYTES as u64));
    let mut map = CUtensorMap { opaque: [0; 16] };
    // SAFETY: the arrays are long enough for that many dimensions, and the memory at `address` is not read.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut map,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            shape.len() as u32,
            address as *mut _,
            shape.as_ptr(),
            strides.as_ptr(),
            box_shape.as_ptr(),
            steps.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            if is_swizzled { CU_TENSOR_MAP_SWIZZLE_128B } else { CU_TENSOR_MAP_SWIZZLE_NONE },
            if straddles { CU_TENSOR_MAP_L2_PROMOTION_L2_128B } else { CU_TENSOR_MAP_L2_PROMOTION_L2_256B },
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    }
    .result()?;
    Ok(map)
}
