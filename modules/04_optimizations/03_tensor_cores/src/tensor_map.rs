//! Describes matrices to Hopper's copy engine, TMA.

use cudarc::driver::DeviceRepr;
use cudarc::driver::sys::{self, CUdeviceptr, CUtensorMap};
use lesson::Result;

/// TMA and 16-byte loads need every row to start at a multiple of this.
pub(crate) const ALIGNMENT: usize = 16;
/// `TILE_BYTES` in `product.cuh`.
const BOX_BYTES: u32 = 128;

/// Rows of bytes on the device, one straight after another.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub address: CUdeviceptr,
    pub rows: usize,
    pub row_bytes: usize,
}

impl Matrix {
    pub fn is_aligned(&self) -> bool {
        (self.address as usize).is_multiple_of(ALIGNMENT) && self.row_bytes.is_multiple_of(ALIGNMENT)
    }
}

/// `TensorMaps` in `tma.cuh`.
#[repr(C)]
pub(crate) struct TensorMaps([CUtensorMap; 3]);

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for TensorMaps {}

impl TensorMaps {
    /// Takes A, B and C, each with the height of its boxes. A matrix that is not aligned gets a blank map.
    pub fn new(matrices: [(Matrix, usize); 3]) -> Result<Self> {
        let mut maps = [CUtensorMap { opaque: [0; 16] }; 3];
        for (map, (matrix, box_rows)) in maps.iter_mut().zip(matrices).filter(|(_, (matrix, _))| matrix.is_aligned()) {
            // The dimension along a row comes first, and has no stride of its own.
            let (shape, strides) = ([matrix.row_bytes as u64, matrix.rows as u64], [matrix.row_bytes as u64]);
            let (box_shape, steps) = ([BOX_BYTES, box_rows as u32], [1, 1]);
            // SAFETY: the arrays have the lengths that two dimensions need, and the matrix itself is not read.
            unsafe {
                sys::cuTensorMapEncodeTiled(
                    map,
                    sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
                    2,
                    matrix.address as *mut _,
                    shape.as_ptr(),
                    strides.as_ptr(),
                    box_shape.as_ptr(),
                    steps.as_ptr(),
                    sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                    sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
                    sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                    sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                )
            }
            .result()?;
        }
        Ok(Self(maps))
    }
}
