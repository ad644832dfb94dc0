#pragma once

#include "nautilus/Device/Device.h"

namespace nautilus {

/// The device of a user's `target`, which may be "native", or empty for the CPU. Throws InputError.
const Device &findTarget(std::string_view name);

} // namespace nautilus
