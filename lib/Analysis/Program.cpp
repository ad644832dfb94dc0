#include "nautilus/Analysis/Program.h"

namespace nautilus {

const Device &deviceOf(ProgramOp program) { return *findDevice(program.getTarget()); }

Precision precisionOf(ProgramOp program) {
  llvm::StringRef name = program.getPrecision();
  return name == "strict" ? Precision::Strict : name == "fast" ? Precision::Fast : Precision::Default;
}

Element realElementOf(ProgramOp program) {
  auto isDouble = [](Expr tensor) { return tensor.element() == Element::F64; };
  return llvm::any_of(exprsOf(program.getParameters()), isDouble) ? Element::F64 : Element::F32;
}

int64_t typicalValue(Expr sizes, ProgramOp program) {
  return std::max<int64_t>(0, evaluateSizes(sizes, program.getSizes()).value_or(0));
}

bool isParameter(Expr tensor, ProgramOp program) {
  return llvm::is_contained(program.getParameters(), tensor);
}

static double typicalElements(Expr tensor, ProgramOp program) {
  double elements = 1;
  for (Expr extent : tensor.shape())
    elements *= typicalValue(extent, program);
  return elements;
}

/// Aligned rows of a dynamic length leave every odd length to the general variant. A small tensor beside
/// large ones, such as one number for each of their rows, is not worth that, unless a product may take it as
/// a factor.
static bool isWorthAligning(Expr tensor, ProgramOp program) {
  constexpr double kMuchLarger = 16;
  if (tensor.shape().back().isConstant() || (isReal(tensor.element()) && bytesOf(tensor.element()) <= 2))
    return true;
  bool isSmall = false;
  for (Expr other : exprsOf(program.getParameters())) {
    if (other.shape().empty() ||
        typicalElements(other, program) < kMuchLarger * typicalElements(tensor, program))
      continue;
    if (other.shape().back() == tensor.shape().back())
      return true;
    isSmall = true;
  }
  return !isSmall;
}

Alignment alignmentOf(Expr tensor, ProgramOp program) {
  const bool isInput = isParameter(tensor, program);
  Alignment alignment{!isInput, isInput && deviceOf(program).cpu ? 1 : bytesOf(tensor.element())};
  if (!program.getAligned() || tensor.shape().empty())
    return alignment;
  alignment.contiguousRows = true;
  int64_t wanted = deviceOf(program).rowAlignment;
  if (wanted && (tensor.shape().size() == 1 ||
                 (typicalValue(tensor.shape().back(), program) % wanted * alignment.bytes % wanted == 0 &&
                  isWorthAligning(tensor, program))))
    alignment.bytes = wanted;
  return alignment;
}

} // namespace nautilus
