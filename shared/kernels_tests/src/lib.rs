//! The tests of `cuda_kernels`, through its public functions. They run on the emulator, with all of its checks, or on
//! a GPU if `CUDA_KERNELS_DEVICE=gpu`.

#![cfg(test)]

mod activation;
mod argmax;
mod attention;
mod convolution;
mod copy;
mod embedding;
mod fft;
mod gradient_norm;
mod handle;
mod histogram;
mod increment;
mod loss;
mod matmul;
mod norm;
mod optimizer;
mod pooling;
mod random;
mod rare_values;
mod reduce;
mod rope;
mod row_clusters;
mod sample;
mod samples;
mod scan;
mod softmax;
mod sort;
mod spmv;
mod sum_rows;
mod support;
mod transformer;
