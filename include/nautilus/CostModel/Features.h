// What the learned model sees of a scheduled program. docs/tuning.md lists the features.
#pragma once

#include "nautilus/CostModel/Analytic.h"

namespace nautilus {

/// NaN where a feature does not apply.
using Features = std::vector<float>;

llvm::ArrayRef<std::string> featureNames();

/// The last features are the tiles' extents by position, which mean nothing outside one spec. Just before
/// them are the roles.
inline constexpr size_t kOwnFeatures = 8, kRoleFeatures = 7;

/// None depends on the number of threads.
Features featuresOf(const Workload &workload, llvm::ArrayRef<KernelEstimate> estimates, const Device &device);

} // namespace nautilus
