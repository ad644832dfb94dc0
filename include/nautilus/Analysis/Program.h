// What a program may take for granted.
#pragma once

#include "nautilus/Device/Device.h"
#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// The size that counts the launches of a kernel with `steps`. It sorts after every name of the language.
inline constexpr llvm::StringLiteral kStepSize = "~step";

/// In an aligned program no dynamic size, and no dimension of a tensor, is larger.
inline constexpr int64_t kLargestAlignedSize = int64_t{1} << 30;

enum class Precision : uint8_t { Strict, Default, Fast };

const Device &deviceOf(ProgramOp program);
Precision precisionOf(ProgramOp program);

/// The type of real arithmetic: f64 if a parameter is, else f32.
Element realElementOf(ProgramOp program);

/// The value of an expression of sizes, at their typical values.
int64_t typicalValue(Expr sizes, ProgramOp program);

bool isParameter(Expr tensor, ProgramOp program);

struct Alignment {
  /// The last dimension has stride 1.
  bool contiguousRows = false;
  /// The base, and every other stride, is a multiple of this.
  int64_t bytes = 1;
};

/// What the variant's guard promises of a tensor: the device's row alignment, if a dense one of the typical
/// shape has it. That holds for results and workspace too, whose strides follow from the sizes.
Alignment alignmentOf(Expr tensor, ProgramOp program);

/// Says something for `--explain`.
inline mlir::InFlightDiagnostic explain(mlir::Operation *about) { return mlir::emitRemark(about->getLoc()); }

} // namespace nautilus
