// Each chart is an inline SVG, kChartWidth wide, that takes its colours from the page's style.
#pragma once

#include "Facts.h"
#include "Html.h"

namespace nautilus::report {

inline constexpr double kChartWidth = 920;

/// Two intervals of a loop's steady state, with a row for each role and unit.
Html drawTimeline(const PipelineFacts &loop);

/// `seconds` has each kernel's time. Kernels that compute nothing are left out.
Html drawRoofline(const Facts &facts, llvm::ArrayRef<double> seconds);

Html drawSearch(llvm::ArrayRef<double> bestSeconds);

} // namespace nautilus::report
