#pragma once

#include <string>

namespace nautilus {

/// The assembler that a compilation would run; empty if there is none.
std::string ptxasPath();

/// It is looked for on the PATH, beside the program, in CUDA's usual place, and then in these.
void addPtxasFolder(std::string folder);

} // namespace nautilus
