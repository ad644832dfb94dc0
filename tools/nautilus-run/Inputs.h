// Inputs from files and from the generator, and the sizes that they imply.
#pragma once

#include "Source.h"

#include "nautilus/Tensors/HostTensor.h"

namespace nautilus::run {

using Tensors = std::map<std::string, HostTensor>;

struct Parameter {
  llvm::StringRef name;
  Element element;
  bool isScalar;
};

/// What --input gives, in the parameters' types.
Tensors readInputs(const Options &options, llvm::ArrayRef<Parameter> parameters);

struct SpecSizes {
  /// What is compiled: each static size, and the typical value of each dynamic one.
  SizeMap statics, typical;
  /// Each dynamic size in this run, and those of them that no input and no flag has fixed.
  SizeMap run;
  llvm::SmallVector<std::string> free;
};

/// Binds sizes through the given inputs' dimensions, and checks the other dimensions.
SpecSizes bindSpecSizes(const Source &source, const Options &options, const Tensors &given);

SizeMap merged(SizeMap first, const SizeMap &second);
Shape shapeOf(Expr tensor, mlir::DictionaryAttr sizes);

/// Adds the inputs that were not given.
void generateInputs(SpecOp spec, mlir::DictionaryAttr sizes, uint64_t seed, Tensors &inputs);

reference::Inputs toArrays(const Tensors &inputs);

} // namespace nautilus::run
