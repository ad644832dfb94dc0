// What a module's `.target` permits, and which devices can run it.
#pragma once

#include "Ptx/Syntax.h"

namespace nautilus::emulator {

class Target {
public:
  /// Fails unless a device of that compute capability can run PTX for the target of this name.
  Target(std::string_view name, unsigned deviceCapability);

  /// The target that the statement needs, or null if this one will do.
  const char *lacks(const syntax::Statement &statement) const;

private:
  unsigned capability = 0;
  /// A name that ends in `a` brings the features of just that architecture.
  bool specific;
};

} // namespace nautilus::emulator
