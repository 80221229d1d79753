// The gpu dialect is CUDA's model in MLIR's notation. Each value is set once, so a loop hands its running result to the
// next turn with `iter_args` and `scf.yield`. `gpu.all_reduce` becomes shuffles and shared memory.
//
// Launch: a block of 256 threads for each row.

!matrix = memref<64x96xf32>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // math.exp would become a call into NVIDIA's libdevice, which would then have to be linked.
    func.func private @exp(%x: f32) -> f32 {
      %log2_e = arith.constant 1.44269502 : f32
      %exponent = arith.mulf %x, %log2_e : f32
      %power = llvm.inline_asm "ex2.approx.f32 $0, $1;", "=f,f" %exponent : (f32) -> f32
      return %power : f32
    }

    gpu.func @softmax(%x: !matrix, %y: !matrix) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
      %c1 = arith.constant 1 : index
      %threads = arith.constant 256 : index
      %zero = arith.constant 0.0 : f32
      %minus_infinity = arith.constant 0xff800000 : f32
      %columns = memref.dim %x, %c1 : !matrix
      %row = gpu.block_id x
      %first = gpu.thread_id x

      %own_max = scf.for %column = %first to %columns step %threads iter_args(%so_far = %minus_infinity) -> f32 {
        %value = memref.load %x[%row, %column] : !matrix
        %larger = arith.maxnumf %so_far, %value : f32
        scf.yield %larger : f32
      }
      %max = gpu.all_reduce maxnumf %own_max uniform {} : (f32) -> f32

      %own_sum = scf.for %column = %first to %columns step %threads iter_args(%so_far = %zero) -> f32 {
        %value = memref.load %x[%row, %column] : !matrix
        %shifted = arith.subf %value, %max : f32
        %power = func.call @exp(%shifted) : (f32) -> f32
        %more = arith.addf %so_far, %power : f32
        scf.yield %more : f32
      }
      %sum = gpu.all_reduce add %own_sum uniform {} : (f32) -> f32

      scf.for %column = %first to %columns step %threads {
        %value = memref.load %x[%row, %column] : !matrix
        %shifted = arith.subf %value, %max : f32
        %power = func.call @exp(%shifted) : (f32) -> f32
        %share = arith.divf %power, %sum : f32
        memref.store %share, %y[%row, %column] : !matrix
      }
      gpu.return
    }
  }
}
