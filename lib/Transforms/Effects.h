#pragma once

#include "nautilus/Analysis/Definitions.h"

namespace nautilus {

/// Takes a spec's lines, where an update has its tensor as `target` and a recurrence reads itself. It gives a
/// program's definitions, which are pinned as far as the order of reads and writes needs, and no further.
std::deque<fusion::Definition> separateEffects(llvm::ArrayRef<fusion::Definition> lines, ProgramOp program);

} // namespace nautilus
