//! The tests of `cuda_kernels`, through its public functions. They run on the emulator, with all of its checks, or on
//! a GPU if `CUDA_KERNELS_DEVICE=gpu`.

#![cfg(test)]

mod handle;
mod support;

// PART rows
#[cfg(feature = "part_rows")]
mod activation;
#[cfg(feature = "part_rows")]
mod argmax;
#[cfg(feature = "part_rows")]
mod loss;
#[cfg(feature = "part_rows")]
mod norm;
#[cfg(feature = "part_rows")]
mod row_clusters;
#[cfg(feature = "part_rows")]
mod samples;
#[cfg(feature = "part_rows")]
mod softmax;
#[cfg(feature = "part_rows")]
mod sum_rows;

// PART layers
#[cfg(feature = "part_layers")]
mod attention;
#[cfg(feature = "part_layers")]
mod convolution;
#[cfg(feature = "part_layers")]
mod pooling;
#[cfg(feature = "part_layers")]
mod rope;

// PART arrays
#[cfg(feature = "part_arrays")]
mod copy;
#[cfg(feature = "part_arrays")]
mod embedding;
#[cfg(feature = "part_arrays")]
mod fft;
#[cfg(feature = "part_arrays")]
mod gradient_norm;
#[cfg(feature = "part_arrays")]
mod histogram;
#[cfg(feature = "part_arrays")]
mod increment;
#[cfg(feature = "part_arrays")]
mod optimizer;
#[cfg(feature = "part_arrays")]
mod random;
#[cfg(feature = "part_arrays")]
mod reduce;
#[cfg(feature = "part_arrays")]
mod scan;
#[cfg(feature = "part_arrays")]
mod sort;
#[cfg(feature = "part_arrays")]
mod spmv;

// PART products
mod matmul;
