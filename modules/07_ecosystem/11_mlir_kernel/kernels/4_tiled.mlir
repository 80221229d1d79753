// C = A · Bᵀ, in tiles of 64 x 64. `workgroup` memory is shared memory. A thread keeps 4 x 4 sums as one value of the
// vector dialect, whose passes spell an outer product out as multiply-adds.
//
// Launch: a block of 16 x 16 threads for each tile, with the tiles of a row along x.

!a = memref<64x32xf16>
!b = memref<96x32xf16>
!c = memref<64x96xf16>
// In address space 3, shared memory: 16 steps of k for the 64 rows. The padding spreads the stores over more banks.
!tile = memref<16x68xf32, 3>
#times_64_plus = affine_map<(many, few) -> (many * 64 + few)>
#times_4 = affine_map<(thread) -> (thread * 4)>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @tiled(%a: !a, %b: !b, %c: !c) workgroup(%of_a: !tile, %of_b: !tile) kernel
        attributes {known_block_size = array<i32: 16, 16, 1>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c16 = arith.constant 16 : index
      %c64 = arith.constant 64 : index
      %nothing = arith.constant 0.0 : f16
      %zeros = arith.constant dense<0.0> : vector<4x4xf32>
      %depth = memref.dim %a, %c1 : !a
      %x = gpu.thread_id x
      %y = gpu.thread_id y
      %across = gpu.block_id x
      %down = gpu.block_id y
      %left = affine.apply #times_4(%x)
      %top = affine.apply #times_4(%y)

      %sums = scf.for %start = %c0 to %depth step %c16 iter_args(%before = %zeros) -> vector<4x4xf32> {
        %k = arith.addi %start, %x : index
        scf.for %line = %y to %c64 step %c16 {
          %row = affine.apply #times_64_plus(%down, %line)
          %column = affine.apply #times_64_plus(%across, %line)
          // Past a matrix's edge, a transfer reads %nothing.
          %half_a = vector.transfer_read %a[%row, %k], %nothing : !a, vector<1x1xf16>
          %half_b = vector.transfer_read %b[%column, %k], %nothing : !b, vector<1x1xf16>
          %wide_a = arith.extf %half_a : vector<1x1xf16> to vector<1x1xf32>
          %wide_b = arith.extf %half_b : vector<1x1xf16> to vector<1x1xf32>
          vector.transfer_write %wide_a, %of_a[%x, %line] {in_bounds = [true, true]} : vector<1x1xf32>, !tile
          vector.transfer_write %wide_b, %of_b[%x, %line] {in_bounds = [true, true]} : vector<1x1xf32>, !tile
        }
        gpu.barrier // Both tiles are full.
        %after = scf.for %step = %c0 to %c16 step %c1 iter_args(%so_far = %before) -> vector<4x4xf32> {
          %rows = vector.load %of_a[%step, %top] : !tile, vector<4xf32>
          %columns = vector.load %of_b[%step, %left] : !tile, vector<4xf32>
          %more = vector.outerproduct %rows, %columns, %so_far : vector<4xf32>, vector<4xf32>
          scf.yield %more : vector<4x4xf32>
        }
        gpu.barrier // Both have been read.
        scf.yield %after : vector<4x4xf32>
      }

      %rounded = arith.truncf %sums : vector<4x4xf32> to vector<4x4xf16>
      %row = affine.apply #times_64_plus(%down, %top)
      %column = affine.apply #times_64_plus(%across, %left)
      // It leaves out what lies past an edge.
      vector.transfer_write %rounded, %c[%row, %column] : vector<4x4xf16>, !c
      gpu.return
    }
  }
}
