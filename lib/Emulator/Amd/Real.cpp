// Arithmetic, comparisons and conversions of floating-point numbers.
#include "Amd/Lanewise.h"

#include <cmath>

namespace nautilus::emulator::amd {
namespace {

/// A format as an instruction sees it.
struct Codec {
  Type format;
  bool flushes;

  double flush(double value) const {
    return flushes && format == Type::F32 && std::abs(value) < 0x1p-126 ? std::copysign(0.0, value) : value;
  }
  double decode(uint64_t bits) const {
    return flush(format == Type::F32 ? floatOf(bits) : decodeFloat(format, bits));
  }
  uint64_t encode(double value) const {
    return format == Type::F32 ? wordOf(float(flush(float(value)))) : encodeFloat(format, value);
  }
};

/// These two put -0 below +0, and ignore a NaN.
double least(double a, double b) { return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b; }
double greatest(double a, double b) { return std::isnan(b) || a > b || (a == b && !std::signbit(a)) ? a : b; }

double median(double a, double b, double c) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c))
    return least(least(a, b), c);
  return greatest(least(a, b), least(greatest(a, b), c));
}

/// Double has over twice the digits of any narrower format, so a sum, product, quotient or root that is
/// rounded to double first still comes out right.
struct Rule {
  std::string_view name;
  unsigned flops;
  double (*function)(double, double, double);
  /// The transcendental unit takes and gives no subnormal f32.
  bool alwaysFlushes = false;
};

#define RULE(name, flops, expression, ...)                                                                   \
  Rule {                                                                                                     \
    name, flops, [](double a, double b, double c) -> double { return expression; }, __VA_ARGS__              \
  }
constexpr Rule rules[] = {
    RULE("fadd", 1, a + b),
    RULE("fsub", 1, a - b),
    RULE("fmul", 1, a *b),
    RULE("fdiv", 1, a / b),
    RULE("frem", 1, std::fmod(a, b)),
    RULE("fma", 2, std::fma(a, b, c)),
    RULE("fmuladd", 2, std::fma(a, b, c)),
    RULE("minnum", 1, least(a, b)),
    RULE("maxnum", 1, greatest(a, b)),
    RULE("minimumnum", 1, least(a, b)),
    RULE("maximumnum", 1, greatest(a, b)),
    RULE("minimum", 1, std::isunordered(a, b) ? NAN : least(a, b)),
    RULE("maximum", 1, std::isunordered(a, b) ? NAN : greatest(a, b)),
    RULE("amdgcn.fmed3", 1, median(a, b, c)),
    RULE("canonicalize", 0, a),
    RULE("fpext", 0, a),
    RULE("fptrunc", 0, a),
    RULE("floor", 0, std::floor(a)),
    RULE("ceil", 0, std::ceil(a)),
    RULE("trunc", 0, std::trunc(a)),
    RULE("round", 0, std::round(a)),
    RULE("roundeven", 0, std::nearbyint(a)),
    RULE("rint", 0, std::nearbyint(a)),
    RULE("nearbyint", 0, std::nearbyint(a)),
    RULE("sqrt", 1, std::sqrt(a)),
    RULE("exp", 1, std::exp(a)),
    RULE("exp2", 1, std::exp2(a)),
    RULE("log", 1, std::log(a)),
    RULE("log2", 1, std::log2(a)),
    RULE("amdgcn.exp2", 1, std::exp2(a), true),
    RULE("amdgcn.log", 1, std::log2(a), true),
    RULE("amdgcn.rcp", 1, 1 / a, true),
    RULE("amdgcn.rsq", 1, 1 / std::sqrt(a), true),
    RULE("amdgcn.sqrt", 1, std::sqrt(a), true),
};
#undef RULE

/// The commonest f32 operations, in forms that the host's compiler can vectorise.
Action bindSingle(const Operation &operation) {
  auto single = [&](unsigned flops, auto function) {
    return lanewise(operation,
                    NAUTILUS_OF_ABC(uint64_t, wordOf(function(floatOf(a), floatOf(b), floatOf(c)))), flops);
  };
  if (operation.name == "fadd")
    return single(1, NAUTILUS_OF_ABC(float, a + b));
  if (operation.name == "fsub")
    return single(1, NAUTILUS_OF_ABC(float, a - b));
  if (operation.name == "fmul")
    return single(1, NAUTILUS_OF_ABC(float, a *b));
  return {};
}

/// The bit of llvm.is.fpclass's mask that a number has.
unsigned classOf(uint64_t bits, Type format) {
  const double value = decodeFloat(format, bits);
  if (std::isnan(value))
    return bits >> (std::countr_zero(encodeFloat(format, INFINITY)) - 1) & 1;
  const unsigned size = std::isinf(value)                           ? 3
                        : value == 0                                ? 0
                        : std::ilogb(value) < leastExponent(format) ? 1
                                                                    : 2;
  return std::signbit(value) ? 5 - size : 6 + size;
}

/// Out of range, a plain conversion gives poison, for which the saturated value will do.
uint64_t toInteger(double value, unsigned width, bool isSigned) {
  const double limit = std::ldexp(1.0, int(width - isSigned));
  if (value >= limit)
    return ~0ull >> (64 - width) >> isSigned;
  if (std::isnan(value) || (!isSigned && value < 0))
    return 0;
  return isSigned ? uint64_t(int64_t(std::max(value, -limit))) : uint64_t(value);
}

/// Rounds to odd first, so that a second rounding gives what one would.
double fromInteger(uint64_t bits, bool isSigned, Type format) {
  const bool negative = isSigned && int64_t(bits) < 0;
  uint64_t magnitude = negative ? -bits : bits;
  if (constexpr uint64_t sticky = 1 << 11; format != Type::F64 && magnitude >> 53 && magnitude % sticky)
    magnitude = (magnitude & -sticky) | sticky;
  return negative ? -double(magnitude) : double(magnitude);
}

Action bindArithmetic(const Operation &operation, Codec in, Codec out) {
  if (in.format == Type::F32 && !in.flushes)
    if (Action action = bindSingle(operation))
      return action;
  const Rule *rule = std::ranges::find(rules, operation.name, &Rule::name);
  if (rule == std::end(rules))
    return {};
  in.flushes = out.flushes |= rule->alwaysFlushes;
  auto function = rule->function;
  if (rule->flops == 2 && in.format == Type::F32)
    function = [](double a, double b, double c) -> double { return std::fma(float(a), float(b), float(c)); };
  return lanewise(operation,
                  NAUTILUS_OF_ABC(uint64_t, out.encode(function(in.decode(a), in.decode(b), in.decode(c)))),
                  rule->flops);
}

} // namespace

#define RULE(wanted, expression)                                                                             \
  if (name == (wanted))                                                                                      \
  return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, expression))

Action bindReal(const Operation &operation) {
  if (operation.operands.empty())
    return {};
  const std::string &name = operation.name;
  const Value &first = operation.operands[0];
  const unsigned width = first.bits, resultWidth = operation.result.bits;
  const Codec out{operation.result.format.value_or(Type::F64), operation.flushes};
  RULE("uitofp", out.encode(fromInteger(a, false, out.format)));
  RULE("sitofp", out.encode(fromInteger(extend(a, width, true), true, out.format)));
  if (!first.format)
    return {};

  const Codec in{*first.format, operation.flushes};
  const uint64_t sign = 1ull << (width - 1), predicate = operation.detail;
  RULE("fneg", a ^ sign);
  RULE("fabs", a & ~sign);
  RULE("copysign", (a & ~sign) | (b & sign));
  // Bits 0 to 3 of a predicate say whether it holds for equal, greater, less and unordered.
  auto outcome = [](double a, double b) { return a == b ? 0 : a > b ? 1 : a < b ? 2 : 3; };
  RULE("fcmp", predicate >> outcome(in.decode(a), in.decode(b)));
  if (name == "is.fpclass" || name == "amdgcn.class")
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, b >> classOf(a, in.format)));
  if (name.starts_with("fptosi") || name.starts_with("fptoui")) {
    const bool isSigned = name.starts_with("fptosi");
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, toInteger(in.decode(a), resultWidth, isSigned)));
  }
  if (name == "ldexp" && operation.operands[1].bits == 32)
    return lanewise(operation, NAUTILUS_OF_ABC(uint64_t, out.encode(std::ldexp(in.decode(a), int32_t(b)))),
                    1);
  if (name == "amdgcn.cvt.pkrtz")
    return [operation, in](Wave &wave) {
      for (unsigned half = 0; half < 2; ++half)
        wave.assign(operation.result.slots[half], [&](unsigned lane) {
          return encodeFloat(Type::F16, in.decode(wave[operation.operands[half].slots[0]][lane]),
                             Rounding::Zero);
        });
    };
  return bindArithmetic(operation, in, out);
}

} // namespace nautilus::emulator::amd
