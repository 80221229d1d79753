// The whole job in one line, with no loop, thread or address in it. The passes decide all of those: the first dimension
// goes to threadIdx.x, so a warp walks down a column.

!matrix = memref<64x96xf32>

func.func @add(%a: !matrix, %b: !matrix, %c: !matrix) {
  linalg.add ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  return
}
