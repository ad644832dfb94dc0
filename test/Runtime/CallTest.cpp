// Calls on a machine that only records what it is asked.
#include "../Module/Sample.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Runtime/Executable.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

using namespace nautilus;

static size_t allocations = 0;

void *operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void *operator new(size_t bytes, const std::nothrow_t &) noexcept { return operator new(bytes); }
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace {

struct Recorder : Machine {
  int loads = 0, encodings = 0, launches = 0;
  std::array<int64_t, 4> words{};
  Stream stream = nullptr;

  struct Recording : Kernels {
    Recording(Recorder &recorder, const Variant &variant) : recorder(recorder), variant(variant) {}
    void launch(size_t position, int64_t, const int64_t *, void **pointers, Stream stream) override {
      ++recorder.launches;
      recorder.stream = stream;
      for (size_t i = 0; i < variant.launches[position].arguments.size(); ++i)
        recorder.words[i] = *static_cast<int64_t *>(pointers[i]);
    }
    Recorder &recorder;
    const Variant &variant;
  };

  std::unique_ptr<Kernels> load(const Module &, const Variant &variant) override {
    ++loads;
    return std::make_unique<Recording>(*this, variant);
  }
  void encode(TensorMap &map, const Argument &, Element, const TensorView &tensor) override {
    ++encodings;
    map.opaque[0] = tensor.strides[0];
  }

  Kind kind() const override { return Kind::Gpu; }
  std::string name() const override { return "recorder"; }
  Memory allocate(size_t) override { return {}; }
  void upload(void *, const void *, size_t) override {}
  void download(void *, const void *, size_t) override {}
  void fill(void *, unsigned char, size_t) override {}
  void synchronize() override {}
  double time(const std::function<void()> &) override { return 0; }
};

using Pair = std::array<int64_t, 2>;
using Words = std::array<int64_t, 4>;

void *address(uintptr_t number) { return reinterpret_cast<void *>(number); }

void bindX(Call &call, Pair shape, Pair strides) {
  const int64_t scale[] = {2 * shape[0]};
  const TensorView inputs[] = {{address(0x1000), shape, strides}, {address(0x2000), scale}};
  void *const results[] = {address(0x3000)};
  call.bind(inputs, results);
}

struct CallTest : testing::Test {
  Recorder machine;
  std::vector<size_t> compiled;
  Executable executable{outline(), machine, [this](size_t position) {
                          compiled.push_back(position);
                          return sampleModule().variants[position];
                        }};
  Call call{executable};

  static Module outline() {
    Module module = sampleModule();
    module.variants = {{.guarded = true, .requirements = {{0, true, 16}}}, {}};
    return module;
  }
};

TEST_F(CallTest, StridesAreNotKeptFromAnEarlierCall) {
  for (int round = 0; round < 2; ++round) {
    bindX(call, {4, 64}, {80, 1});
    call.launch(address(0x10000));
    EXPECT_EQ(machine.words[0], 80);
    bindX(call, {4, 64}, {64, 1});
    call.launch(address(0x10000));
    EXPECT_EQ(machine.words[0], 64);
    bindX(call, {4, 64}, {1, 4});
    call.launch(nullptr);
    EXPECT_EQ(machine.words, (Words{0x1000, 1, 4, 68}));
  }
  EXPECT_EQ(compiled, (std::vector<size_t>{0, 1}));
  EXPECT_EQ(machine.loads, 2);
}

TEST_F(CallTest, AHundredLengthsCompileOnce) {
  for (int64_t length = 1; length <= 100; ++length)
    bindX(call, {length, 64}, {64, 1});
  EXPECT_EQ(compiled, std::vector<size_t>{0});
}

TEST_F(CallTest, AVariantThatTheInputsRuleOutIsNotCompiled) {
  bindX(call, {4, 64}, {1, 4});
  EXPECT_EQ(compiled, std::vector<size_t>{1});
}

TEST_F(CallTest, TheGuardOnTemporariesCountsOnceItIsKnown) {
  bindX(call, {4, 62}, {64, 1});
  EXPECT_FALSE(call.variant().guarded);
  EXPECT_EQ(machine.loads, 1);
}

TEST_F(CallTest, ArgumentsFollowTheWorkspaceAndTheStream) {
  bindX(call, {4, 64}, {64, 1});
  EXPECT_EQ(call.workspaceBytes(), 1024 + 256);
  call.launch(address(0x10000));
  call.launch(address(0x10000), address(7));
  EXPECT_EQ(machine.encodings, 1);
  EXPECT_EQ(machine.stream, address(7));
  call.launch(address(0x20000));
  EXPECT_EQ(machine.words[1], 0x20000 + 1024);
  EXPECT_THROW(call.launch(nullptr), InputError);
  EXPECT_THROW(call.launch(address(0x20010)), InputError);
}

TEST_F(CallTest, NoTasksMeansNoLaunch) {
  bindX(call, {0, 64}, {64, 1});
  call.launch(nullptr);
  EXPECT_EQ(machine.launches, 0);
}

TEST_F(CallTest, AFailedBindLeavesNothingToLaunch) {
  bindX(call, {4, 64}, {64, 1});
  EXPECT_THROW(call.bind({}, {}), InputError);
  EXPECT_THROW(call.launch(address(0x10000)), InputError);
}

TEST_F(CallTest, BindingAgainAndLaunchingAllocateNothing) {
  const size_t atFirst = allocations;
  bindX(call, {4, 64}, {64, 1});
  const size_t afterBinding = allocations;
  call.launch(address(0x10000));
  bindX(call, {900, 128}, {256, 1});
  call.launch(address(0x20000));
  EXPECT_EQ(allocations, afterBinding);
  EXPECT_GT(afterBinding, atFirst);
}

} // namespace
