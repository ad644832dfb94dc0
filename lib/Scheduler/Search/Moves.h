// The changes that a search makes to a schedule. They know the language of schedules, and no operator; the
// passes say which are legal.
#pragma once

#include "nautilus/Scheduler/Space.h"

namespace nautilus::search {

/// What a schedule can name, given its first stage.
struct Structure {
  struct Index {
    mlir::StringAttr name;
    int64_t length = 1;
    bool isParallel = false;
  };

  FusionAttr fusion;
  /// In order.
  llvm::SmallVector<mlir::Attribute> definitions;
  /// The reductions that have a repair.
  llvm::SmallVector<mlir::Attribute> rolled;
  /// Before splitting: each kernel's number of loops.
  llvm::MapVector<mlir::StringAttr, size_t> loops;
  llvm::DenseMap<mlir::StringAttr, llvm::SmallVector<Index>> indices;
};

/// The first stages one step away: a second pass in place of a repair or the reverse, more or fewer pieces,
/// a definition stored or computed again, and a kernel cut in two.
llvm::SmallVector<FusionAttr> otherFusions(const Structure &structure);

/// A change to the tiles, the order of tasks or the roles of one kernel. What depends on it is left out, for
/// the rules to choose again.
ScheduleAttr changeKernel(ScheduleAttr schedule, const Structure &structure, const Device &device,
                          Random &random);

/// Each extent from one or the other. They have the same first stage.
ScheduleAttr crossTiles(ScheduleAttr schedule, ScheduleAttr mate, Random &random);

/// Another first stage, with those of the schedule's tiles that still name something.
ScheduleAttr carryTiles(ScheduleAttr schedule, const Structure &to);

} // namespace nautilus::search
