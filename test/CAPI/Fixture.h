#pragma once

#include "nautilus-c/builder.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

template <typename T, void (*release)(T *)>
struct Owner {
  Owner() = default;
  Owner(Owner &&other) noexcept : raw(std::exchange(other.raw, nullptr)) {}
  ~Owner() { release(raw); }
  operator T *() const { return raw; }
  T *raw = nullptr;
};
using Spec = Owner<NautilusSpec, nautilusSpecRelease>;
using Module = Owner<NautilusModule, nautilusModuleRelease>;
using Executable = Owner<NautilusExecutable, nautilusExecutableRelease>;
using Call = Owner<NautilusCall, nautilusCallRelease>;

#define EXPECT_OK(call) EXPECT_EQ(call, NAUTILUS_OK) << nautilusLastError()
#define EXPECT_FAILS(call, status, words)                                                                    \
  EXPECT_EQ(call, status);                                                                                   \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, nautilusLastError())

inline constexpr DLDevice kCpu{kDLCPU, 0};

inline Spec parse(std::string_view text) {
  Spec spec;
  EXPECT_OK(nautilusSpecParse(text.data(), text.size(), "t.mlir", nullptr, &spec.raw));
  return spec;
}

inline Module compile(const NautilusSpec *spec, const char *target = "cpu") {
  const NautilusCompileOptions options{sizeof(options), target, nullptr, NAUTILUS_COMPILE_NO_CACHE};
  Module module;
  EXPECT_OK(nautilusCompile(spec, &options, &module.raw));
  return module;
}

/// It outlives its executable's handle. A GPU's Module on the CPU is emulated.
inline Call callOf(const NautilusModule *module, DLDevice device = kCpu) {
  Executable executable;
  const bool emulates = device.device_type == kDLCPU && nautilusModuleTarget(module) != std::string("cpu");
  EXPECT_OK(emulates ? nautilusExecutableCreateEmulated(module, &executable.raw)
                     : nautilusExecutableCreate(module, device, 0, &executable.raw));
  Call call;
  EXPECT_OK(nautilusCallCreate(executable, &call.raw));
  return call;
}
