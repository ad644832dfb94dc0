#pragma once

#include "Tensors.h"

#include "nautilus/Runtime/Executable.h"

namespace nautilus::capi {

/// A Module whose variants may be yet to compile.
class SharedModule {
public:
  explicit SharedModule(Module module, Executable::Compile compile = {});

  /// With `compile`, its variants are their guards alone.
  const Module outline;
  const Signature signature;
  std::string warnings, explanation;

  const Variant &variant(size_t position);
  const std::string &bytes();

private:
  Executable::Compile compile;
  std::recursive_mutex mutex;
  std::vector<std::optional<Variant>> compiled;
  std::string saved;
};

} // namespace nautilus::capi

struct NautilusModule {
  std::shared_ptr<nautilus::capi::SharedModule> shared;
};
