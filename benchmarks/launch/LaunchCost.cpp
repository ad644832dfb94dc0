// Measures the host's time for a call through the C API, on the smallest tensors: launch-cost FILE.module
//
// A CPU's Module runs, so its kernel counts. For a GPU's, put the tests' driver that runs nothing in the real
// one's place, with LD_LIBRARY_PATH=build/test/CAPI. What is left is the time outside the driver.
#include "nautilus-c/runtime.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string_view>
#include <vector>

static void check(NautilusStatus status) {
  if (status != NAUTILUS_OK) {
    std::fprintf(stderr, "%s\n", nautilusLastError());
    std::exit(1);
  }
}

template <typename Work>
static double medianMicroseconds(Work work) {
  constexpr int kRounds = 21, kCalls = 5000;
  std::vector<double> times;
  for (int round = 0; round < kRounds; ++round) {
    auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call)
      work();
    times.push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls);
  }
  std::ranges::sort(times);
  return times[kRounds / 2];
}

int main(int argc, char **argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s FILE.module\n", argv[0]);
    return 1;
  }
  NautilusModule *module;
  NautilusExecutable *executable;
  NautilusCall *call;
  check(nautilusModuleLoadFile(argv[1], &module));
  const std::string_view target = nautilusModuleTarget(module);
  // That driver's second device is its H100.
  const DLDevice place{target.starts_with("sm_") ? kDLCUDA : kDLCPU, target == "sm_90"};
  check(nautilusExecutableCreate(module, place, 1, &executable));
  check(nautilusCallCreate(executable, &call));

  std::deque<std::vector<int64_t>> shapes;
  auto tensorsLike = [&](const NautilusTensorInfo *infos, size_t count) {
    std::vector<DLTensor> tensors;
    for (const NautilusTensorInfo *info = infos; info != infos + count; ++info) {
      std::vector<int64_t> &shape = shapes.emplace_back(info->shape, info->shape + info->ndim);
      size_t bytes = info->dtype.bits / 8;
      for (int64_t &extent : shape)
        bytes *= extent = std::max<int64_t>(extent, 1);
      tensors.push_back({std::calloc(bytes, 1), place, info->ndim, info->dtype, shape.data()});
    }
    return tensors;
  };
  const NautilusSignature *signature = nautilusModuleSignature(module);
  const std::vector<DLTensor> inputs = tensorsLike(signature->inputs, signature->inputCount);
  const NautilusTensorInfo *inferred;
  check(nautilusCallInfer(call, inputs.data(), inputs.size(), &inferred));
  const std::vector<DLTensor> results = tensorsLike(inferred, signature->resultCount);

  size_t bytes = 0;
  auto bind = [&] {
    check(nautilusCallBind(call, inputs.data(), inputs.size(), results.data(), results.size(), &bytes));
  };
  bind();
  void *workspace = std::aligned_alloc(NAUTILUS_WORKSPACE_ALIGNMENT, bytes);
  auto launch = [&] { check(nautilusCallLaunch(call, workspace, bytes, nullptr)); };
  std::printf("launch: %.2f us\n", medianMicroseconds(launch));
  std::printf("bind and launch: %.2f us\n", medianMicroseconds([&] { bind(), launch(); }));
}
