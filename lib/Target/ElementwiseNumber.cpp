#include "nautilus/Target/Number.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace nautilus {

static TypedAttr splat(Type type, TypedAttr element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? cast<TypedAttr>(DenseElementsAttr::get(vector, Attribute(element))) : element;
}

Type Number::element() const { return getElementTypeOrSelf(value); }

Type Number::shaped(Type to) const {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? Type(vector.clone(to)) : to;
}

Number Number::constant(double number) const {
  if (!isReal())
    return integer(static_cast<int64_t>(number));
  return {*builder,
          arith::ConstantOp::create(*builder, splat(value.getType(), FloatAttr::get(element(), number)))};
}

Number Number::integer(int64_t number) const {
  if (isReal())
    return constant(static_cast<double>(number));
  auto attribute = IntegerAttr::get(element(), APInt(64, number).trunc(width()));
  return {*builder, arith::ConstantOp::create(*builder, splat(value.getType(), attribute))};
}

Number Number::resize(unsigned toWidth, bool isSigned) const {
  Type to = builder->getIntegerType(toWidth);
  if (toWidth < width())
    return convert<arith::TruncIOp>(to);
  return isSigned ? convert<arith::ExtSIOp>(to) : convert<arith::ExtUIOp>(to);
}

Number Number::operator-() const { return isReal() ? make<arith::NegFOp>(value) : integer(0) - *this; }

Number Number::compare(Real real, Integer integer, Number other) const {
  return isReal() ? make<arith::CmpFOp>(real, value, other.value)
                  : make<arith::CmpIOp>(integer, value, other.value);
}

Number select(Number condition, Number ifTrue, Number ifFalse) {
  return condition.make<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Number select(Number condition, Number ifTrue, double ifFalse) {
  return select(condition, ifTrue, ifTrue.constant(ifFalse));
}

Number select(Number condition, double ifTrue, Number ifFalse) {
  return select(condition, ifFalse.constant(ifTrue), ifFalse);
}

Number fusedMultiplyAdd(Number a, Number b, Number c) { return a.make<LLVM::FMAOp>(a, b, c); }

Number abs(Number x) { return x.isReal() ? x.make<LLVM::FAbsOp>(x) : select(x < 0, -x, x); }

Number floor(Number x) { return x.make<LLVM::FFloorOp>(x); }

Number copySign(Number magnitude, Number sign) { return sign.make<LLVM::CopySignOp>(magnitude, sign); }

Number polynomial(Number x, ArrayRef<double> coefficients) {
  Number sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, coefficient);
  return sum;
}

} // namespace nautilus
