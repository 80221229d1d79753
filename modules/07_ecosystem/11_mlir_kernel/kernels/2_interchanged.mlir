// The same sum with its loops interchanged. The column now comes first, so a warp walks along a row.

!matrix = memref<64x96xf32>
#element = affine_map<(column, row) -> (row, column)>

func.func @add(%a: !matrix, %b: !matrix, %c: !matrix) {
  linalg.generic {indexing_maps = [#element, #element, #element], iterator_types = ["parallel", "parallel"]}
      ins(%a, %b : !matrix, !matrix) outs(%c : !matrix) {
  ^each(%of_a: f32, %of_b: f32, %unused: f32):
    %sum = arith.addf %of_a, %of_b : f32
    linalg.yield %sum : f32
  }
  return
}
