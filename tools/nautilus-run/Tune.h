// --tune, and the schedules that earlier searches left.
#pragma once

#include "Inputs.h"

namespace nautilus::run {

/// Where the kernel cache and the records are by these options.
std::string cacheFolderOf(const Options &options);

/// Searches, and reports how that went.
ScheduleAttr tuneSchedule(const Source &source, const ProgramOptions &program, const Tensors &inputs,
                          const Options &options, Report &report);

/// The winner in the records; null if there is none.
ScheduleAttr recordedSchedule(SpecOp spec, const ProgramOptions &program, const Options &options,
                              Report &report);

void warn(Report &report, const llvm::Twine &message);

} // namespace nautilus::run
