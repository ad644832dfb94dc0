// A persistent, warp-specialised TMA GEMM from CUTLASS's CollectiveBuilder, in clusters of two with
// multicast. D[m, n] = A[m, k] * B[n, k]^T, f16 in and out, f32 accumulation.
#include "cutlass/cutlass.h"

#include "cutlass/device_kernel.h"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
#include "cutlass/util/packed_stride.hpp"

#include <cstring>

using Half = cutlass::half_t;
using Row = cutlass::layout::RowMajor;
using Col = cutlass::layout::ColumnMajor;
using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
using Tile = cute::Shape<cute::_128, cute::_256, cute::_64>;
using MainSchedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
using StoreSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, Row, 8, Half, Row, 8,
    StoreSchedule>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Half, Row, 8, Half, Col, 8, float, Tile, Cluster,
    cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>,
    MainSchedule>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;

template __global__ void cutlass::device_kernel<Kernel>(CUTLASS_GRID_CONSTANT Kernel::Params const);

/// Has CUTLASS's own host code make the kernel's parameter, tensor maps included, for a device of two
/// processors. `launch` gets the parameter's size, the shared bytes, the threads and the grid.
extern "C" void prepare(Half *a, Half *b, Half *d, int m, int n, int k, void *parameter, unsigned *launch) {
  Kernel::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {m, n, k, 1},
      {a, cutlass::make_cute_packed_stride(Kernel::StrideA{}, {m, k, 1}), b,
       cutlass::make_cute_packed_stride(Kernel::StrideB{}, {n, k, 1})},
      {{1.0f, 0.0f}, nullptr, {}, d, cutlass::make_cute_packed_stride(Kernel::StrideD{}, {m, n, 1})}};
  arguments.hw_info.sm_count = 2;
  arguments.hw_info.max_active_clusters = 1;
  const Kernel::Params made = Kernel::to_underlying_arguments(arguments, nullptr);
  std::memcpy(parameter, &made, sizeof made);
  const dim3 grid = Kernel::get_grid_shape(made);
  const unsigned facts[] = {
      sizeof made, Kernel::SharedStorageSize, Kernel::MaxThreadsPerBlock, grid.x, grid.y, grid.z};
  std::memcpy(launch, facts, sizeof facts);
}
