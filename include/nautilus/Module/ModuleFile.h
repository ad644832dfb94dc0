// A Module as bytes: "NAUTILUS", a u32 version, the payload's u64 length and u64 FNV-1a hash, and the
// payload.
#pragma once

#include "nautilus/Module/Module.h"

namespace nautilus {

inline constexpr uint32_t kModuleVersion = 1;

bool isModuleFile(std::string_view bytes);

std::string writeModule(const Module &module);

/// Throws InputError unless the bytes are a whole, valid Module of this version.
Module readModule(std::string_view bytes);

/// Throws InputError if a number refers to nothing, or an expression is malformed. It cannot vouch for the
/// kernels' code: a Module is a program, to be trusted as one.
void validate(const Module &module);

} // namespace nautilus
