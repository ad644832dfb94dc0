#pragma once

#include "nautilus/Device/Device.h"
#include "nautilus/Dialect/Spec/Ops.h"
#include "nautilus/Module/Module.h"

namespace nautilus::nvidia {

/// Gives the variant its cubin and each launch its resources. Without ptxas it does nothing, and the driver
/// assembles the PTX when it is loaded. The assembler's notes on lost performance become warnings.
mlir::LogicalResult runPtxas(Variant &variant, const GpuFacts &gpu, mlir::Location where);

} // namespace nautilus::nvidia
