//! The tests of `cuda_kernels`, through its public functions. They run on the emulator, with all of its checks, or on
//! a GPU if `CUDA_KERNELS_DEVICE=gpu`.

#![cfg(test)]

mod handle;
mod support;

// PART rows

// PART layers

// PART arrays

// PART products
