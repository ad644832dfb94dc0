// Each function has a twin in NumPy, in test_linalg.py.
#same = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#kept = affine_map<(m, n) -> (m, 0)>

func.func @reductions(%x: tensor<?x?xf32>, %start: tensor<?x1xf32>) -> (tensor<?x1xf32>, tensor<?xf32>, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %sum = linalg.generic {indexing_maps = [#same, #kept], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x?xf32>) outs(%start : tensor<?x1xf32>) {
  ^bb0(%a: f32, %total: f32):
    %square = arith.mulf %a, %a : f32
    %next = arith.addf %total, %square : f32
    linalg.yield %next : f32
  } -> tensor<?x1xf32>

  %low = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0 : i64
  %lows = tensor.splat %low[%rows] : tensor<?xf32>
  %zeros = tensor.splat %zero[%rows] : tensor<?xi64>
  %best:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x?xf32>) outs(%lows, %zeros : tensor<?xf32>, tensor<?xi64>) {
  ^bb0(%a: f32, %most: f32, %place: i64):
    %n = linalg.index 1 : index
    %here = arith.index_cast %n : index to i64
    %larger = arith.maximumf %a, %most : f32
    %wins = arith.cmpf ogt, %a, %most : f32
    %chosen = arith.select %wins, %here, %place : i64
    linalg.yield %larger, %chosen : f32, i64
  } -> (tensor<?xf32>, tensor<?xi64>)
  return %sum, %best#0, %best#1 : tensor<?x1xf32>, tensor<?xf32>, tensor<?xi64>
}

func.func @views(%x: tensor<4x6xf32>) -> (tensor<3x8xf32>, tensor<2xf32>, tensor<4x6xf32>, tensor<9x7xf32>, tensor<4x6xf32>) {
  %shape = arith.constant dense<[3, 8]> : tensor<2xi64>
  %reshaped = tensor.reshape %x(%shape) : (tensor<4x6xf32>, tensor<2xi64>) -> tensor<3x8xf32>
  %slice = tensor.extract_slice %x[2, 1] [1, 2] [1, 3] : tensor<4x6xf32> to tensor<2xf32>
  %inserted = tensor.insert_slice %slice into %x[1, 5] [2, 1] [2, 1] : tensor<2xf32> into tensor<4x6xf32>
  %joined = tensor.concat dim(0) %x, %inserted : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
  %seven = arith.constant 7.0 : f32
  %padded = tensor.pad %joined low[1, 0] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : f32
  } : tensor<8x6xf32> to tensor<9x7xf32>
  %order = arith.constant dense<[3, 0, 0, 2]> : tensor<4xindex>
  %gathered = tensor.generate {
  ^bb0(%i: index, %j: index):
    %from = tensor.extract %order[%i] : tensor<4xindex>
    %column = affine.apply affine_map<(j) -> (j ceildiv 2)>(%j)
    %is_first = arith.cmpi eq, %i, %j : index
    %value = scf.if %is_first -> f32 {
      scf.yield %seven : f32
    } else {
      %read = tensor.extract %x[%from, %column] : tensor<4x6xf32>
      scf.yield %read : f32
    }
    tensor.yield %value : f32
  } : tensor<4x6xf32>
  return %reshaped, %slice, %inserted, %padded, %gathered
      : tensor<3x8xf32>, tensor<2xf32>, tensor<4x6xf32>, tensor<9x7xf32>, tensor<4x6xf32>
}

func.func @integers(%a: tensor<?xi8>, %b: tensor<?xi8>)
    -> (tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi1>, tensor<?xf32>, tensor<?xi32>) {
  %product = arith.muli %a, %b : tensor<?xi8>
  %quotient = arith.divsi %a, %b : tensor<?xi8>
  %remainder = arith.remsi %a, %b : tensor<?xi8>
  %unsigned = arith.divui %a, %b : tensor<?xi8>
  %below = arith.cmpi ult, %a, %b : tensor<?xi8>
  %real = arith.uitofp %a : tensor<?xi8> to tensor<?xf32>
  %signs = arith.extsi %below : tensor<?xi1> to tensor<?xi32>
  return %product, %quotient, %remainder, %unsigned, %below, %real, %signs
      : tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi1>, tensor<?xf32>, tensor<?xi32>
}

func.func private @larger(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %larger = arith.maxnumf %a, %b : tensor<?xf32>
  return %larger : tensor<?xf32>
}

func.func @nans(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xi1>, tensor<?xi1>, tensor<?xi1>) {
  %skipping = call @larger(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %keeping = arith.maximumf %a, %b : tensor<?xf32>
  %ult = arith.cmpf ult, %a, %b : tensor<?xf32>
  %one = arith.cmpf one, %a, %b : tensor<?xf32>
  %uno = arith.cmpf uno, %a, %b : tensor<?xf32>
  return %skipping, %keeping, %ult, %one, %uno : tensor<?xf32>, tensor<?xf32>, tensor<?xi1>, tensor<?xi1>, tensor<?xi1>
}

func.func @convolution(%x: tensor<1x2x7x7xf32>, %w: tensor<3x2x3x3xf32>) -> tensor<1x3x3x3xf32> {
  %one = arith.constant dense<1.0> : tensor<1x3x3x3xf32>
  %y = linalg.conv_2d_nchw_fchw {strides = dense<2> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}
      ins(%x, %w : tensor<1x2x7x7xf32>, tensor<3x2x3x3xf32>) outs(%one : tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32>
  return %y : tensor<1x3x3x3xf32>
}
