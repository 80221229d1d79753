//! The FP32 main loop: the last rung of the lesson `tiled_matmul`.

use cuda_kernels_runtime::SourceFile;

/// The rung and its header, for kernels that include its main loop.
pub const FILES: [SourceFile; 2] = [source!("8_pipelined.cu"), source!("four_floats.cuh")];
