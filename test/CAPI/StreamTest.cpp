// Where a launch goes, and what it may not do on the way.
#include "Fixture.h"
#include "RecordingDriver.h"

static thread_local size_t allocations;

void *operator new(size_t bytes) {
  ++allocations;
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
void *operator new(size_t bytes, const std::nothrow_t &) noexcept { return std::malloc(bytes); }
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace {

constexpr std::string_view kChain = R"(nautilus.spec @chain(a: f16[N, N]) dynamic(N = 4096) {
  b[i, j] = f16(sum[k](a[i, k] * a[j, k]))
  c[i, j] = f16(sum[k](b[i, k] * a[j, k]))
  return c
})";
constexpr DLDevice kFirst{kDLCUDA, 0}, kSecond{kDLCUDA, 1};

alignas(NAUTILUS_WORKSPACE_ALIGNMENT) char memory[3][1 << 16];
int64_t shape[] = {64, 64};

NautilusStatus bind(NautilusCall *call, DLDevice device, size_t &bytes) {
  const DLTensor a{memory[0], device, 2, nautilusTypeNamed("f16"), shape},
      c{memory[1], device, 2, a.dtype, shape};
  return nautilusCallBind(call, &a, 1, &c, 1, &bytes);
}

TEST(Streams, EachDeviceHasItsTarget) {
  const char *target = nullptr;
  EXPECT_OK(nautilusTargetOf(kFirst, &target));
  EXPECT_STREQ(target, "sm_80");
  EXPECT_OK(nautilusTargetOf(kSecond, &target));
  EXPECT_STREQ(target, "sm_90");
  EXPECT_FAILS(nautilusTargetOf({kDLCUDA, 2}, &target), NAUTILUS_INVALID_INPUT, "cuda:2");
}

TEST(Streams, KernelsGoToTheCallersStreamOnTheTensorsDevice) {
  void *other = nullptr, *after = nullptr;
  cuDevicePrimaryCtxRetain(&other, 0);
  cuCtxSetCurrent(other);
  Call call = callOf(compile(parse(kChain), "sm_90"), kSecond);
  size_t bytes = 0;
  EXPECT_FAILS(bind(call, kFirst, bytes), NAUTILUS_INVALID_INPUT,
               "'a' is on cuda:0, and the executable on cuda:1");
  EXPECT_OK(bind(call, kSecond, bytes));
  EXPECT_FAILS(nautilusCallLaunch(call, memory[2], bytes - 1, nullptr), NAUTILUS_INVALID_INPUT,
               "bytes of workspace");

  int stream = 0;
  recordedLaunches = {};
  EXPECT_OK(nautilusCallLaunch(call, memory[2], bytes, &stream));
  EXPECT_EQ(std::tuple(recordedLaunches.count, recordedLaunches.device, recordedLaunches.stream),
            std::tuple(2, 1, &stream));
  cuCtxGetCurrent(&after);
  EXPECT_EQ(after, other);
}

TEST(Streams, ALaunchAllocatesNothing) {
  for (auto [target, device] : {std::pair("sm_90", kSecond), std::pair("cpu", kCpu)}) {
    Call call = callOf(compile(parse(kChain), target), device);
    size_t bytes = 0, before = allocations;
    EXPECT_OK(bind(call, device, bytes));
    EXPECT_GT(allocations, before);
    // A CPU's first launch starts its threads.
    if (device.device_type == kDLCPU)
      EXPECT_OK(nautilusCallLaunch(call, memory[2], bytes, nullptr));
    before = allocations;
    const bool failed = bind(call, device, bytes) || nautilusCallLaunch(call, memory[2], bytes, nullptr);
    EXPECT_EQ(std::pair(failed, allocations), std::pair(false, before));
  }
}

} // namespace
