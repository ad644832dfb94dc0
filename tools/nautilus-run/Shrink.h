#pragma once

#include "Inputs.h"

namespace nautilus::run {

/// The run's dynamic sizes, with the free ones shrunk until the reference interpreter, and the emulator if it
/// is used, take seconds. If the static sizes forbid that, the error says which to give.
SizeMap shrinkSizes(const Source &source, const SpecSizes &sizes, bool emulated);

} // namespace nautilus::run
