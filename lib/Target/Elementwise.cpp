#include "nautilus/Target/Elementwise.h"

#include "ElementwiseFunctions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace nautilus {
namespace {

Number floorDivideOrMod(Kind function, Number a, Number b) {
  bool wantsQuotient = function == Kind::FloorDiv;
  APInt known;
  if (matchPattern(Value(b), m_ConstantInt(&known)) && known.isStrictlyPositive()) {
    if (known.isPowerOf2())
      return wantsQuotient ? a >> known.logBase2() : a & (b - 1);
    // For a < 0, floor(a / b) is ~(~a / b).
    Number sign = a >> (a.width() - 1);
    Number quotient = a.make<arith::DivUIOp>(a ^ sign, b) ^ sign;
    return wantsQuotient ? quotient : a - quotient * b;
  }
  // Hardware traps on a divisor of 0, and of -1 under the least integer. For both, the quotient is a * b.
  Number traps = (b + 1).belowUnsigned(2), divisor = select(traps, 1, b);
  Number quotient = a / divisor, remainder = a - quotient * divisor;
  Number overshot = (!remainder.equals(0)) & ((remainder ^ divisor) < 0);
  if (wantsQuotient)
    return select(traps, a * b, select(overshot, quotient - 1, quotient));
  return select(overshot, remainder + divisor, remainder);
}

/// The rounded quotient may be a whole number that the true one falls just short of; the exact remainder
/// tells.
Number realFloorDivideOrMod(Kind function, Number a, Number b) {
  Number quotient = floor(a / b);
  Number remainder = select(quotient.equals(0), a, fma(-quotient, b, a));
  Number overshot = ((remainder < 0) & (b > 0)) | ((remainder > 0) & (b < 0));
  Number result = function == Kind::FloorDiv ? select(overshot, quotient - 1, quotient)
                                             : select(overshot, remainder + b, remainder);
  // An infinite dividend has no remainder, and so no whole quotient.
  return select(b.equals(0), 0, select(remainder.equals(remainder), result, remainder));
}

Number unary(Kind function, Number x) {
  switch (function) {
  case Kind::Neg:
    return -x;
  case Kind::Abs:
    return abs(x);
  case Kind::Not:
    return !x;
  case Kind::Exp:
    return elementwise::exp(x);
  case Kind::Exp2:
    return elementwise::exp2(x);
  case Kind::Expm1:
    return elementwise::expm1(x);
  case Kind::Log:
    return elementwise::log(x);
  case Kind::Log2:
    return elementwise::log2(x);
  case Kind::Log1p:
    return elementwise::log1p(x);
  case Kind::Sqrt:
    return x.make<LLVM::SqrtOp>(x);
  case Kind::Rsqrt:
    return x.constant(1) / x.make<LLVM::SqrtOp>(x);
  case Kind::Sin:
    return elementwise::sin(x);
  case Kind::Cos:
    return elementwise::cos(x);
  case Kind::Tanh:
    return elementwise::tanh(x);
  case Kind::Erf:
    return elementwise::erf(x);
  case Kind::Floor:
    return x.isReal() ? floor(x) : x;
  case Kind::Ceil:
    return x.isReal() ? x.make<LLVM::FCeilOp>(x) : x;
  case Kind::Round:
    return x.isReal() ? x.make<LLVM::RoundEvenOp>(x) : x;
  default:
    llvm_unreachable("not a function of one operand");
  }
}

Number binary(Kind function, Number a, Number b) {
  // As a signed integer, a true i1 would be -1.
  bool conditions = a.width() == 1;
  switch (function) {
  case Kind::Add:
    return a + b;
  case Kind::Sub:
    return a - b;
  case Kind::Mul:
    return a * b;
  case Kind::Div:
  case Kind::ExactDiv:
    return a / b;
  case Kind::FloorDiv:
  case Kind::Mod:
    return a.isReal() ? realFloorDivideOrMod(function, a, b) : floorDivideOrMod(function, a, b);
  case Kind::Pow:
    return elementwise::pow(a, b);
  case Kind::Min:
    return conditions ? a & b : a.binary<LLVM::MinimumOp, arith::MinSIOp>(b);
  case Kind::Max:
    return conditions ? a | b : a.binary<LLVM::MaximumOp, arith::MaxSIOp>(b);
  case Kind::Less:
    return conditions ? (!a) & b : a < b;
  case Kind::LessEqual:
    return conditions ? (!a) | b : a <= b;
  case Kind::Equal:
    return a.equals(b);
  case Kind::And:
    return a & b;
  case Kind::Or:
    return a | b;
  default:
    llvm_unreachable("not a function of two operands");
  }
}

} // namespace

Value emitFunction(ImplicitLocOpBuilder &builder, Kind function, ValueRange inputs) {
  Number a(builder, inputs[0]);
  if (inputs.size() == 1)
    return unary(function, a);
  Number b(builder, inputs[1]);
  if (inputs.size() == 2)
    return binary(function, a, b);
  Number c(builder, inputs[2]);
  if (function == Kind::Where)
    return select(a, b, c);
  return a.isReal() ? fma(a, b, c) : a * b + c;
}

} // namespace nautilus
