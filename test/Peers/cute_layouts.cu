// One product for each shared-memory layout that wgmma accepts, with CuTe making the addresses and the
// descriptors. D[64, 128] = A[64, 128] * B[128, 128]^T. One warp group stages the operands with plain stores;
// another multiplies.
#include "cute/tensor.hpp"

#include "cutlass/arch/barrier.h"

using namespace cute;

template <typename Atom, GMMA::Major Major, typename Order>
__device__ void multiply(const half_t *a, const half_t *b, float *d) {
  extern __shared__ __align__(1024) half_t operands[];
  Tensor sharedA = make_tensor(make_smem_ptr(operands), tile_to_shape(Atom{}, Shape<_64, _128>{}, Order{}));
  Tensor sharedB = make_tensor(make_smem_ptr(operands + size(sharedA)),
                               tile_to_shape(Atom{}, Shape<_128, _128>{}, Order{}));
  const int thread = threadIdx.x % 128;
  if (threadIdx.x < 128) {
#pragma unroll 1
    for (int row = 0; row < 128; ++row) {
      if (row < 64)
        sharedA(row, thread) = a[row * 128 + thread];
      sharedB(row, thread) = b[row * 128 + thread];
    }
    cutlass::arch::fence_view_async_shared();
    cutlass::arch::NamedBarrier::arrive(256, 0);
    return;
  }

  TiledMMA product = make_tiled_mma(SM90_64x128x16_F32F16F16_SS<Major, Major>{});
  ThrMMA mine = product.get_slice(thread);
  Tensor result =
      mine.partition_C(make_tensor(make_gmem_ptr(d), Layout<Shape<_64, _128>, Stride<_128, _1>>{}));
  Tensor sum = mine.make_fragment_C(result);
  clear(sum);
  cutlass::arch::NamedBarrier::sync(256, 0);
  warpgroup_fence_operand(sum);
  warpgroup_arrive();
  gemm(product, mine.make_fragment_A(mine.partition_A(sharedA)),
       mine.make_fragment_B(mine.partition_B(sharedB)), sum);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(sum);
  copy(sum, result);
}

// Atoms follow each other first along M or N, or first along K.
using MN_first = Step<_1, _2>;
using K_first = Step<_2, _1>;

#define KERNEL(major, swizzle, order)                                                                        \
  extern "C" __global__ void major##_##swizzle##_##order(const half_t *a, const half_t *b, float *d) {       \
    multiply<GMMA::Layout_##major##_##swizzle##_Atom<half_t>, GMMA::Major::major, order>(a, b, d);           \
  }
#define KERNELS(swizzle)                                                                                     \
  KERNEL(K, swizzle, MN_first)                                                                               \
  KERNEL(K, swizzle, K_first) KERNEL(MN, swizzle, MN_first) KERNEL(MN, swizzle, K_first)

KERNELS(INTER)
KERNELS(SW32)
KERNELS(SW64)
KERNELS(SW128)
