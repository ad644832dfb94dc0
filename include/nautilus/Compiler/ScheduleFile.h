// A schedule as text that a user may edit.
#pragma once

#include "nautilus/Dialect/Schedule/Attrs.h"

namespace nautilus {

/// Reads one `#schedule.plan`, with comments around it. On an error it reports the place and returns null.
ScheduleAttr parseSchedule(llvm::StringRef text, llvm::StringRef fileName, mlir::MLIRContext *context);
ScheduleAttr readSchedule(llvm::StringRef path, mlir::MLIRContext *context);

/// One decision a line.
std::string printSchedule(ScheduleAttr schedule);

/// Fails if `given` decides something for a kernel that `program` does not have.
mlir::LogicalResult checkKernelsExist(ScheduleAttr given, ProgramOp program);

} // namespace nautilus
