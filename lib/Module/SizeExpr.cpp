#include "nautilus/Module/Module.h"

#include <algorithm>

namespace nautilus {

/// Unsigned arithmetic wraps, as the language's does.
static int64_t applyBinary(SizeExpr::Op op, int64_t x, int64_t y) {
  uint64_t a = x, b = y;
  auto quotient = [&]() -> uint64_t { return y == -1 ? -a : x / y - (x % y != 0 && (x < 0) != (y < 0)); };
  using enum SizeExpr::Op;
  switch (op) {
  case Add:
    return a + b;
  case Sub:
    return a - b;
  case Mul:
    return a * b;
  case FloorDiv:
    return b ? quotient() : 0;
  case Mod:
    return b ? a - quotient() * b : 0;
  case Min:
    return std::min(x, y);
  case Max:
    return std::max(x, y);
  case Less:
    return x < y;
  case LessEqual:
    return x <= y;
  default:
    return x == y;
  }
}

/// The value of the operand that ends just before `end`, which moves to its start.
static int64_t popValue(const SizeExpr::Token *&end, std::span<const int64_t> sizes) {
  auto [op, value] = *--end;
  if (op == SizeExpr::Op::Constant)
    return value;
  if (op == SizeExpr::Op::Size)
    return sizes[value];
  int64_t last = popValue(end, sizes), before = popValue(end, sizes);
  if (op == SizeExpr::Op::Where)
    return popValue(end, sizes) ? before : last;
  return applyBinary(op, before, last);
}

int64_t SizeExpr::evaluate(std::span<const int64_t> sizes) const {
  const Token *end = tokens.data() + tokens.size();
  return tokens.empty() ? 0 : popValue(end, sizes);
}

} // namespace nautilus
