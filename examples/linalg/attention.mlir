// Attention as a front end leaves it: batches flattened for the products, and a softmax between them.
// check: arg0_d0=1 arg0_d2=130 arg1_d2=200
// kernels: 1
// workspace: 1
// tensor-cores: yes
func.func @attention(%q: tensor<?x4x?x64xf16>, %k: tensor<?x4x?x64xf16>, %v: tensor<?x4x?x64xf16>) -> tensor<?x4x?x64xf16> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.125 : f32
  %B = tensor.dim %q, %c0 : tensor<?x4x?x64xf16>
  %S = tensor.dim %q, %c2 : tensor<?x4x?x64xf16>
  %T = tensor.dim %k, %c2 : tensor<?x4x?x64xf16>
  %Bk = tensor.dim %k, %c0 : tensor<?x4x?x64xf16>
  %BH = affine.apply affine_map<(b) -> (b * 4)>(%B)

  %kt_empty = tensor.empty(%Bk, %T) : tensor<?x4x64x?xf16>
  %kt = linalg.transpose ins(%k : tensor<?x4x?x64xf16>) outs(%kt_empty : tensor<?x4x64x?xf16>) permutation = [0, 1, 3, 2]
  %q3 = tensor.collapse_shape %q [[0, 1], [2], [3]] : tensor<?x4x?x64xf16> into tensor<?x?x64xf16>
  %k3 = tensor.collapse_shape %kt [[0, 1], [2], [3]] : tensor<?x4x64x?xf16> into tensor<?x64x?xf16>
  %v3 = tensor.collapse_shape %v [[0, 1], [2], [3]] : tensor<?x4x?x64xf16> into tensor<?x?x64xf16>

  %s_zero = tensor.splat %zero[%BH, %S, %T] : tensor<?x?x?xf32>
  %dots = linalg.batch_matmul ins(%q3, %k3 : tensor<?x?x64xf16>, tensor<?x64x?xf16>) outs(%s_zero : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %scales = tensor.splat %scale[%BH, %S, %T] : tensor<?x?x?xf32>
  %s3 = linalg.mul ins(%dots, %scales : tensor<?x?x?xf32>, tensor<?x?x?xf32>) outs(%s_zero : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %s = tensor.expand_shape %s3 [[0, 1], [2], [3]] output_shape [%B, 4, %S, %T] : tensor<?x?x?xf32> into tensor<?x4x?x?xf32>
  %p = linalg.softmax dimension(3) ins(%s : tensor<?x4x?x?xf32>) outs(%s : tensor<?x4x?x?xf32>) -> tensor<?x4x?x?xf32>
  %p3 = tensor.collapse_shape %p [[0, 1], [2], [3]] : tensor<?x4x?x?xf32> into tensor<?x?x?xf32>

  %o_empty = tensor.empty(%BH, %S) : tensor<?x?x64xf32>
  %o_zero = linalg.fill ins(%zero : f32) outs(%o_empty : tensor<?x?x64xf32>) -> tensor<?x?x64xf32>
  %o3 = linalg.batch_matmul ins(%p3, %v3 : tensor<?x?x?xf32>, tensor<?x?x64xf16>) outs(%o_zero : tensor<?x?x64xf32>) -> tensor<?x?x64xf32>
  %wide = tensor.expand_shape %o3 [[0, 1], [2], [3]] output_shape [%B, 4, %S, 64] : tensor<?x?x64xf32> into tensor<?x4x?x64xf32>
  %o = arith.truncf %wide : tensor<?x4x?x64xf32> to tensor<?x4x?x64xf16>
  return %o : tensor<?x4x?x64xf16>
}
