#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include "nautilus/Dialect/Schedule/Attrs.dialect-decls.inc"
#define GET_ATTRDEF_CLASSES
#include "nautilus/Dialect/Schedule/Attrs.attrdef-decls.inc"

namespace nautilus {

inline constexpr int64_t kScheduleVersion = 1;

/// The program's schedule; an empty one if it has none yet.
ScheduleAttr scheduleOf(ProgramOp program);

/// Null where nothing has been chosen.
TilingAttr tilingOf(ProgramOp program, llvm::StringRef kernel);
RolesAttr rolesOf(ProgramOp program, llvm::StringRef kernel);

/// Each adds a decision to the program's schedule, or replaces the one that it has.
void decide(ProgramOp program, FusionAttr fusion);
void decide(ProgramOp program, TilingAttr tiling);
void decide(ProgramOp program, RolesAttr roles);

} // namespace nautilus
