// Bulk copies without a tensor map, and a wait for a store's writes, by way of libcu++'s barrier and copy
// calls. y[255 - i] = x[i] * i, through shared memory and then through `scratch`.
#include <cuda/barrier>
#include <cuda/ptx>

extern "C" __global__ void relay(const float *x, float *scratch, float *y) {
  __shared__ alignas(128) float tile[256];
  __shared__ cuda::barrier<cuda::thread_scope_block> loaded;
  const unsigned i = threadIdx.x;
  if (i == 0)
    init(&loaded, blockDim.x);
  __syncthreads();
  if (i == 0)
    cuda::memcpy_async(tile, x, cuda::aligned_size_t<16>(sizeof tile), loaded);
  loaded.arrive_and_wait();

  tile[i] *= i;
  cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
  __syncthreads();
  if (i == 0) {
    cuda::ptx::cp_async_bulk(cuda::ptx::space_global, cuda::ptx::space_shared, scratch, tile, sizeof tile);
    cuda::ptx::cp_async_bulk_commit_group();
    cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>());
  }
  __syncthreads();
  y[i] = scratch[255 - i];
}
