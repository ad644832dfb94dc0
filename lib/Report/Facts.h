// What the page says, copied out of the IR as the passes go by.
#pragma once

#include "nautilus/Analysis/LoopProblem.h"
#include "nautilus/Device/Device.h"
#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus::report {

using Names = std::vector<std::string>;

struct ReductionFacts {
  std::string state, reduction;
  bool isRepaired = false;
};

struct FusedLoopFacts {
  Names indices;
  std::vector<ReductionFacts> reductions;
  bool skipsTiles = false, isSplit = false;
};

struct PipelineFacts {
  std::string name;
  /// If there is one, there is no timing.
  std::string obstacle;
  modulo::Problem problem;
  modulo::Solution timing;
  Names order;
  bool takesTurns = false;
};

struct ChannelFacts {
  std::string name;
  int64_t slots = 0, bytes = 0;
};

struct KernelFacts {
  std::string name;
  Names reads, stores, parallel, tiles;
  std::vector<FusedLoopFacts> loops;
  double tasks = 0, flops = 0;
  /// With each tensor moved once, or as much of it as is asked for.
  double bytes = 0;
  bool usesMatrixUnits = false;
  int64_t warps = 0;
  std::vector<ChannelFacts> channels;
  std::vector<PipelineFacts> pipelines;
};

struct Facts {
  std::string name;
  const Device *device = nullptr;
  Names sizes, definitions;
  std::vector<KernelFacts> kernels;
  std::vector<double> bestSeconds;
  std::string searchMachine;

  void observe(llvm::StringRef pass, ProgramOp program);
};

} // namespace nautilus::report
