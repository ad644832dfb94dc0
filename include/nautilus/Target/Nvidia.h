#pragma once

#include <string>

namespace nautilus {

/// The assembler that a compilation would run; empty if there is none.
std::string ptxasPath();

} // namespace nautilus
