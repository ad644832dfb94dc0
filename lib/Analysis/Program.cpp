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

Alignment alignmentOf(Expr tensor, ProgramOp program) {
  Alignment alignment{!isParameter(tensor, program), bytesOf(tensor.element())};
  if (!program.getAligned() || tensor.shape().empty())
    return alignment;
  alignment.contiguousRows = true;
  int64_t wanted = deviceOf(program).rowAlignment;
  if (wanted && (tensor.shape().size() == 1 ||
                 typicalValue(tensor.shape().back(), program) % wanted * alignment.bytes % wanted == 0))
    alignment.bytes = wanted;
  return alignment;
}

} // namespace nautilus
