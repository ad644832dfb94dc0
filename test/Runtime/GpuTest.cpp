// The GPUs' machines, over the emulators.
#include "nautilus/Module/Error.h"
#include "nautilus/Runtime/Machine.h"

#include <gtest/gtest.h>

using namespace nautilus;

namespace {

template <typename Error>
void expectError(const std::string &wanted, const std::function<void()> &action) {
  try {
    action();
    ADD_FAILURE() << "no error, where one should say: " << wanted;
  } catch (const Error &error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, wanted, std::string(error.what()));
  }
}

/// Each workgroup stores the size of the grid, plus its second argument.
Variant gridSizeKernel(bool persistent) {
  return {.launches = {{.kernel = "k", .threads = 64, .persistent = persistent}}, .assembly = R"(
    target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @k(ptr addrspace(1) %out, i64 %added) {
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %count = load i32, ptr addrspace(4) %hidden
      %narrow = trunc i64 %added to i32
      %sum = add i32 %count, %narrow
      store i32 %sum, ptr addrspace(1) %out
      ret void
    })"};
}

int launchOn(Machine &machine, const Variant &variant, int64_t tasks, size_t bytes = sizeof(int)) {
  Machine::Memory memory = machine.allocate(bytes);
  int64_t words[] = {reinterpret_cast<int64_t>(memory.get()), 10000};
  void *pointers[] = {&words[0], &words[1]};
  machine.load({.target = "gfx942"}, variant)->launch(0, tasks, words, pointers, nullptr);
  machine.synchronize();
  int result = 0;
  machine.download(&result, memory.get(), sizeof(result));
  return result;
}

TEST(Hip, LaunchesAWorkgroupForEachTaskOrComputeUnit) {
  auto machine = openEmulatorFor("gfx942", NAUTILUS_LIBRARIES);
  EXPECT_EQ(machine->name(), "AMD Instinct MI300X");
  EXPECT_EQ(launchOn(*machine, gridSizeKernel(false), 500), 10500);
  EXPECT_EQ(launchOn(*machine, gridSizeKernel(true), 500), 10304);
}

TEST(Hip, ReportsFaultsAndLimits) {
  auto machine = openEmulatorFor("gfx942", NAUTILUS_LIBRARIES);
  expectError<Fault>("hipErrorIllegalAddress: IR line 8: out of bounds",
                     [&] { launchOn(*machine, gridSizeKernel(false), 1, 2); });
  expectError<InputError>("a grid holds 2^32 - 1 threads",
                          [&] { launchOn(*machine, gridSizeKernel(false), 1 << 26); });
  expectError<InputError>("use smaller sizes", [&] { machine->allocate(size_t{1} << 40); });
}

TEST(Hip, SaysThatALibraryWithoutItsCallsIsTooOld) {
  expectError<InputError>("too old, as it lacks hipInit; install ROCm 6 or later",
                          [] { openAmdEmulator(NAUTILUS_LIBRARIES "/libNautilusEmulator.so"); });
}

// This program finds the emulator under libamdhip64's name, and so takes it for a GPU.
TEST(Hip, FindsTheGpuThatIsPresentAndGivesItTheCodeObject) {
  EXPECT_EQ(listAmdGpus(), std::vector<std::string>{"gfx942"});
  EXPECT_TRUE(hasGpuFor("gfx942"));
  EXPECT_EQ(openGpuFor("gfx950"), nullptr);
  std::unique_ptr<Machine> machine = openGpuFor("gfx942");
  ASSERT_EQ(machine->kind(), Machine::Kind::Gpu);
  Variant variant = gridSizeKernel(false);
  expectError<InputError>("has no code object", [&] { launchOn(*machine, variant, 1); });
  std::swap(variant.assembly, variant.binary);
  EXPECT_EQ(launchOn(*machine, variant, 3), 10003);
}

TEST(Gpus, RefuseAModuleForAnotherDevice) {
  const Variant ptx{.assembly = ".version 8.7\n.target sm_80\n.address_size 64\n"};
  const std::pair<std::string, std::string> misfits[] = {
      {"gfx942", "sm_90"}, {"gfx942", "gfx950"}, {"sm_90", "gfx942"}, {"sm_90", "cpu"},
      {"sm_80", "sm_90"},  {"sm_120", "sm_90"},  {"sm_90", "sm_120"}};
  for (const auto &[device, target] : misfits)
    expectError<InputError>("(" + device + ") cannot run; compile it again", [&] {
      openEmulatorFor(device, NAUTILUS_LIBRARIES)->load({.target = target}, ptx);
    });
  for (const char *device : {"sm_80", "sm_90", "sm_120"})
    EXPECT_NO_THROW(openEmulatorFor(device, NAUTILUS_LIBRARIES)->load({.target = "sm_80"}, ptx));
}

} // namespace
