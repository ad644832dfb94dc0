// main.cpp says what each does.
#pragma once

#include "Arguments.h"

#include "mlir/IR/MLIRContext.h"

namespace nautilus::tuning {

using Command = void(const Arguments &arguments, mlir::MLIRContext &context);

// Sample.cpp
Command listSchedules, rankSchedules, collectPool, raceSchedules;
// Learn.cpp
Command trainModel, replaySearches, listFeatures;
// Calibrate.cpp
Command calibrateGpu;
// Keep.cpp
Command showRecords, exportRecords, mergeRecords, pruneStores;

} // namespace nautilus::tuning
