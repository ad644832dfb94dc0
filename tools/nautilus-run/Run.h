#pragma once

#include "Options.h"
#include "Report.h"

namespace nautilus::run {

/// Does what the options ask of the spec or the saved module that they name.
void runFile(const Options &options, Report &report);

} // namespace nautilus::run
