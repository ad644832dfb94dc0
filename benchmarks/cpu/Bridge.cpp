// Lets compare.py run a saved Module in its own process, on the very tensors that the peers get.
#include "nautilus/Device/HostFeatures.h"
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Runtime/Cpu.h"
#include "nautilus/Runtime/Executable.h"

#include <algorithm>
#include <cstdio>

using namespace nautilus;

namespace {

struct Session {
  Session(std::string_view module, int threads)
      : machine(openCpu(threads)), executable(readModule(module), *machine), call(executable) {}

  std::unique_ptr<Machine> machine;
  Executable executable;
  Call call;
  std::vector<TensorView> inputs;
  void *result = nullptr;
  Machine::Memory workspace;
};

constexpr int64_t kChains = 12, kSteps = 1 << 18;

/// Independent chains of multiply-adds in registers.
template <int Lanes>
[[gnu::always_inline]] inline void multiplyAndAdd(int64_t tasks, void *scratch) {
  using Vector [[gnu::vector_size(4 * Lanes)]] = float;
  Vector sums[kChains] = {}, half = sums[0] + 0.5f;
  for (int64_t chain = 0; chain < kChains; ++chain)
    sums[chain] += static_cast<float>(chain);
  for (int64_t step = 0; step < tasks * kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector &sum : sums)
      sum = sum * half + half;
  }
  std::copy_n(sums, kChains, static_cast<Vector *>(scratch));
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] void peak16(const int64_t *, int64_t first, int64_t end, void *scratch) {
  multiplyAndAdd<16>(end - first, scratch);
}
[[gnu::target("avx2,fma")]] void peak8(const int64_t *, int64_t first, int64_t end, void *scratch) {
  multiplyAndAdd<8>(end - first, scratch);
}
#endif
void peak4(const int64_t *, int64_t first, int64_t end, void *scratch) {
  multiplyAndAdd<4>(end - first, scratch);
}

} // namespace

extern "C" {

/// The inputs are dense, and they and their shapes must outlive the session. Null on an error.
Session *benchmarkOpen(const char *module, size_t bytes, int threads, void **inputs, const int64_t *shapes,
                       void *result) try {
  auto session = std::make_unique<Session>(std::string_view(module, bytes), threads);
  for (const Buffer &input : session->executable.module().inputs) {
    session->inputs.push_back({*inputs++, {shapes, input.shape.size()}});
    shapes += input.shape.size();
  }
  session->result = result;
  session->call.bind(session->inputs, {&session->result, 1});
  session->workspace = session->machine->allocate(session->call.workspaceBytes());
  return session.release();
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return nullptr;
}

/// Each call checks and binds its arguments anew, as a user's would.
void benchmarkRun(Session *session, int64_t calls) {
  while (calls--) {
    session->call.bind(session->inputs, {&session->result, 1});
    session->call.launch(session->workspace.get());
  }
}

/// The workspace, and each thread's scratch.
int64_t benchmarkMemory(Session *session, int threads) {
  uint64_t scratch = 0;
  for (const Launch &launch : session->call.variant().launches)
    scratch = std::max(scratch, launch.scratchBytes);
  return session->call.workspaceBytes() + threads * static_cast<int64_t>(scratch);
}

void benchmarkClose(Session *session) { delete session; }

/// Keeps the threads at their peak for some milliseconds, and returns the floating-point operations done.
double benchmarkPeak(int threads) {
  std::pair<CpuKernel, int> best = {peak4, 4};
#if defined(__x86_64__)
  if (std::ranges::count(hostFeatures(), "avx2"))
    best = {peak8, 8};
  if (std::ranges::count(hostFeatures(), "avx512f"))
    best = {peak16, 16};
#endif
  int64_t tasks = int64_t{32} * threads;
  bool ran = runCpuTasks(best.first, nullptr, tasks, 64 * kChains, threads);
  return ran ? 2.0 * best.second * kChains * kSteps * static_cast<double>(tasks) : 0;
}
}
