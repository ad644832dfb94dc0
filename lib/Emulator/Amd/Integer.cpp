// Arithmetic, comparisons and casts of integers and pointers.
#include "Amd/Lanewise.h"

namespace nautilus::emulator::amd {
namespace {

uint64_t divide(uint64_t a, uint64_t b, unsigned width, bool isSigned, bool remainder) {
  if (!b)
    violate("an integer is divided by zero");
  if (!isSigned)
    return remainder ? a % b : a / b;
  const auto left = int64_t(extend(a, width, true)), right = int64_t(extend(b, width, true));
  if (right == -1 && a == 1ull << (width - 1))
    violate("the least integer is divided by -1");
  return remainder ? left % right : left / right;
}

uint64_t saturate(__int128 value, unsigned width) {
  const __int128 limit = __int128(1) << (width - 1);
  return uint64_t(std::clamp(value, -limit, limit - 1));
}

uint64_t reverse(uint64_t value, unsigned width, unsigned unit) {
  uint64_t result = 0;
  for (unsigned at = 0; at < width; at += unit)
    result = result << unit | extend(value >> at, unit, false);
  return result;
}

/// v_perm_b32: each byte of the selector picks a byte of {high, low}, a sign, or a constant.
uint64_t permuteBytes(uint64_t high, uint64_t low, uint64_t selectors) {
  const uint64_t pair = high << 32 | low;
  uint64_t result = 0;
  for (unsigned at = 0; at < 32; at += 8) {
    const unsigned selector = selectors >> at & 0xff;
    const bool fill =
        selector > 12 || (selector >= 8 && selector < 12 && pair >> (16 * (selector - 8) + 15) & 1);
    result |= (selector < 8 ? pair >> 8 * selector & 0xff : fill * 0xffu) << at;
  }
  return result;
}

uint64_t bitField(uint64_t value, uint64_t first, uint64_t count, bool isSigned) {
  return count % 32 ? extend(extend(value, 32, isSigned) >> first % 32, count % 32, isSigned) : 0;
}

} // namespace

#define RULE(wanted, expression)                                                                             \
  if (name == (wanted))                                                                                      \
  return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, expression))

Action bindInteger(const Operation &operation) {
  if (operation.operands.empty())
    return {};
  const std::string &name = operation.name;
  const unsigned width = operation.operands[0].bits;
  const uint64_t detail = operation.detail, ones = operation.operands[0].ones();
  auto sign = [width](uint64_t bits) { return int64_t(extend(bits, width, true)); };
  // A shift by the width or more gives poison. The hardware takes the low bits of the amount.
  const unsigned amounts = std::bit_ceil(width) - 1;

  RULE("add", a + b);
  RULE("sub", a - b);
  RULE("mul", a * b);
  RULE("and", a & b);
  RULE("or", a | b);
  RULE("xor", a ^ b);
  RULE("shl", a << (b & amounts));
  RULE("lshr", a >> (b & amounts));
  RULE("ashr", sign(a) >> (b & amounts));
  RULE("smin", sign(a) < sign(b) ? a : b);
  RULE("smax", sign(a) > sign(b) ? a : b);
  RULE("umin", std::min(a, b));
  RULE("umax", std::max(a, b));
  RULE("abs", sign(a) < 0 ? -a : a);
  RULE("scmp", (sign(a) > sign(b)) - (sign(a) < sign(b)));
  RULE("ucmp", (a > b) - (a < b));
  RULE("uadd.sat", a + std::min(b, ones - a));
  RULE("usub.sat", a - std::min(a, b));
  RULE("sadd.sat", saturate(__int128(sign(a)) + sign(b), width));
  RULE("ssub.sat", saturate(__int128(sign(a)) - sign(b), width));
  RULE("fshl", c % width ? a << c % width | b >> (width - c % width) : a);
  RULE("fshr", c % width ? a << (width - c % width) | b >> c % width : b);
  RULE("ctpop", std::popcount(a));
  RULE("ctlz", width - std::bit_width(a));
  RULE("cttz", a ? std::countr_zero(a) : width);
  RULE("bswap", reverse(a, width, 8));
  RULE("bitreverse", reverse(a, width, 1));
  RULE("amdgcn.perm", permuteBytes(a, b, c));
  RULE("sext", sign(a));
  RULE("select", a ? b : c);
  // One index of a getelementptr: the index, and the address so far.
  RULE("index", b + sign(a) * detail);
  if (name == "trunc" || name == "zext" || name == "ptrtoint" || name == "inttoptr")
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, a));
  if (name == "udiv" || name == "sdiv" || name == "urem" || name == "srem") {
    const bool isSigned = name[0] == 's', remainder = name[1] == 'r';
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, divide(a, b, width, isSigned, remainder)));
  }
  if ((name == "amdgcn.ubfe" || name == "amdgcn.sbfe") && width == 32) {
    const bool isSigned = name == "amdgcn.sbfe";
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, bitField(a, b, c, isSigned)));
  }
  if (name == "icmp") {
    // The predicates from 32 on are eq, ne, ugt, uge, ult, ule, sgt, sge, slt and sle. Bits 0 to 2 of an
    // entry say whether it holds for equal, greater and less.
    constexpr unsigned outcomes[] = {1, 6, 2, 3, 4, 5, 2, 3, 4, 5};
    const unsigned holds = outcomes[detail - 32];
    const uint64_t bias = detail >= 38 ? 1ull << (width - 1) : 0;
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, (holds & (a == b                    ? 1
                                                                   : (a ^ bias) > (b ^ bias) ? 2
                                                                                             : 4)) != 0));
  }
  return {};
}

} // namespace nautilus::emulator::amd
