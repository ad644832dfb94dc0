// Arithmetic notation for emitting `arith` operations on scalars or vectors.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace nautilus {

/// A value and where to build on it. Integers are signed and wrap; comparisons with NaN are false. A plain
/// C++ number beside one takes its type.
class Number {
public:
  Number(mlir::ImplicitLocOpBuilder &builder, mlir::Value value) : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }

  mlir::Type element() const;
  bool isReal() const { return mlir::isa<mlir::FloatType>(element()); }
  unsigned width() const { return element().getIntOrFloatBitWidth(); }
  bool isDouble() const { return element().isF64(); }
  /// Of an f32 or f64.
  int mantissaBits() const { return isDouble() ? 52 : 23; }
  int exponentBias() const { return isDouble() ? 1023 : 127; }
  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }

  /// A constant of this one's type.
  Number constant(double number) const;
  Number constant(std::integral auto number) const { return integer(static_cast<int64_t>(number)); }
  Number constant(Number number) const { return number; }

  template <typename Op, typename... Arguments>
  Number make(Arguments... arguments) const {
    return {*builder, builder->createOrFold<Op>(arguments...)};
  }
  /// The result of a conversion `Op` to elements of this type.
  template <typename Op>
  Number convert(mlir::Type to) const {
    return to == element() ? *this : make<Op>(shaped(to), value);
  }
  Number bits() const { return as(builder->getIntegerType(width())); }
  Number as(mlir::Type to) const { return convert<mlir::arith::BitcastOp>(to); }
  /// Truncates or extends an integer.
  Number resize(unsigned toWidth, bool isSigned = true) const;
  Number shiftRightUnsigned(auto by) const { return make<mlir::arith::ShRUIOp>(value, constant(by)); }

  Number operator-() const;
  Number operator!() const { return make<mlir::arith::XOrIOp>(value, integer(-1)); }

  template <typename RealOp, typename IntegerOp>
  Number binary(Number other) const {
    return isReal() ? make<RealOp>(value, other.value) : make<IntegerOp>(value, other.value);
  }
  Number compare(mlir::arith::CmpFPredicate real, mlir::arith::CmpIPredicate integer, Number other) const;

  // clang-format off
  Number operator+(auto b) const { return binary<mlir::arith::AddFOp, mlir::arith::AddIOp>(constant(b)); }
  Number operator-(auto b) const { return binary<mlir::arith::SubFOp, mlir::arith::SubIOp>(constant(b)); }
  Number operator*(auto b) const { return binary<mlir::arith::MulFOp, mlir::arith::MulIOp>(constant(b)); }
  Number operator/(auto b) const { return binary<mlir::arith::DivFOp, mlir::arith::DivSIOp>(constant(b)); }
  Number operator&(auto b) const { return make<mlir::arith::AndIOp>(value, constant(b)); }
  Number operator|(auto b) const { return make<mlir::arith::OrIOp>(value, constant(b)); }
  Number operator^(auto b) const { return make<mlir::arith::XOrIOp>(value, constant(b)); }
  Number operator<<(auto b) const { return make<mlir::arith::ShLIOp>(value, constant(b)); }
  Number operator>>(auto b) const { return make<mlir::arith::ShRSIOp>(value, constant(b)); }
  Number operator<(auto b) const { return compare(Real::OLT, Integer::slt, constant(b)); }
  Number operator<=(auto b) const { return compare(Real::OLE, Integer::sle, constant(b)); }
  Number operator>(auto b) const { return compare(Real::OGT, Integer::sgt, constant(b)); }
  Number operator>=(auto b) const { return compare(Real::OGE, Integer::sge, constant(b)); }
  Number equals(auto b) const { return compare(Real::OEQ, Integer::eq, constant(b)); }
  Number belowUnsigned(auto b) const { return compare(Real::OLT, Integer::ult, constant(b)); }
  Number isNan() const { return compare(Real::UNO, Integer::ne, *this); }
  // clang-format on

private:
  using Real = mlir::arith::CmpFPredicate;
  using Integer = mlir::arith::CmpIPredicate;

  Number integer(int64_t number) const;
  mlir::Type shaped(mlir::Type to) const;

  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

Number select(Number condition, Number ifTrue, Number ifFalse);
Number select(Number condition, Number ifTrue, double ifFalse);
Number select(Number condition, double ifTrue, Number ifFalse);

/// Each leaves a NaN in `x` as it is.
Number atLeast(Number x, auto limit) { return select(x < limit, x.constant(limit), x); }
Number atMost(Number x, auto limit) { return select(x > limit, x.constant(limit), x); }

Number fusedMultiplyAdd(Number a, Number b, Number c);
Number fma(Number a, auto b, auto c) { return fusedMultiplyAdd(a, a.constant(b), a.constant(c)); }
Number abs(Number x);
Number floor(Number x);
Number copySign(Number magnitude, Number sign);

/// By Horner's rule; the constant term comes first.
Number polynomial(Number x, llvm::ArrayRef<double> coefficients);

} // namespace nautilus
