// Each function and cast, compiled in vectors and in scalars, against the C library and APFloat.
#include "Harness.h"

#include "llvm/ADT/APSInt.h"

#include <bit>
#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace nautilus;
using namespace nautilus::test;

namespace {

/// Elements as their bits, in the low bytes of a word each.
using Column = std::vector<uint64_t>;
using Body = function_ref<SmallVector<Value>(Kernel &, ValueRange)>;

struct Form {
  std::string target;
  int64_t tile;
};

std::vector<Form> forms() {
  std::vector<Form> all = {{"cpu", 1}};
  for (const std::string &target : runnableTargets())
    all.push_back({target, 32});
  return all;
}

std::vector<Column> evaluate(const Form &form, Element element, ArrayRef<Column> operands, Body body,
                             const char *precision = "strict") {
  int64_t count = std::ssize(operands[0]);
  Kernel kernel(form.target, llvm::divideCeil(count, form.tile), false, precision);
  Value first = kernel.map(Kind::Mul, {kernel.task(), kernel.integer(form.tile)});
  tile::Axes axes(form.tile > 1, {kernel.getStringAttr("i"), form.tile});
  ArrayAttr along = kernel.getStrArrayAttr({form.tile > 1 ? "i" : ""});
  SmallVector<Value> loaded;
  std::vector<test::Argument> arguments;
  for (const Column &operand : operands) {
    loaded.push_back(tile::LoadOp::create(kernel, tile::tileOf(axes, typeOf(element, context())),
                                          kernel.input(element, count), first, along));
    arguments.push_back({const_cast<uint64_t *>(operand.data()), {8 / bytesOf(element)}});
  }
  for (Value value : body(kernel, loaded))
    tile::StoreOp::create(kernel, kernel.output(*elementOf(tile::elementTypeOf(value)), count), first, along,
                          value, nullptr);
  std::vector<Column> dense(kernel.outputs.size(), Column(count)), results = dense;
  for (Column &column : dense)
    arguments.push_back({column.data()});
  kernel.run(arguments);
  for (auto [tensor, from, to] : llvm::zip_equal(kernel.outputs, dense, results))
    for (int64_t i = 0, bytes = bytesOf(tensor.element()); i < count; ++i)
      std::memcpy(&to[i], reinterpret_cast<char *>(from.data()) + i * bytes, bytes);
  return results;
}

template <typename T>
struct Reals {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  using Limits = std::numeric_limits<T>;
  static constexpr Element element = sizeof(T) == 4 ? Element::F32 : Element::F64;

  static uint64_t encode(T x) { return std::bit_cast<Bits>(x); }
  static T decode(uint64_t bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); }

  static Column specials() {
    Column column;
    for (T x : {T(0), T(0.5), T(1), T(2), T(2.5), T(3), T(1e30), Limits::denorm_min(), Limits::min(),
                Limits::max(), Limits::infinity(), Limits::quiet_NaN()})
      column.insert(column.end(), {encode(x), encode(-x)});
    return column;
  }

  /// Any bits at all, moderate values, neighbours of 1, and neighbours of the multiples of pi/2.
  static Column samples() {
    Column column = specials();
    std::mt19937_64 random(1);
    std::uniform_real_distribution<T> unit(-1, 1);
    for (int i = 0; i < 20000; ++i)
      column.insert(column.end(), {static_cast<Bits>(random()), encode(unit(random) * 7),
                                   encode(unit(random)), encode(unit(random) * (Limits::max_exponent + 60)),
                                   encode(1 + std::ldexp(unit(random), -i % 30)), encode(i * M_PI_2)});
    // The doubles and singles that come closest to such a multiple.
    column.push_back(encode(sizeof(T) == 4 ? 0x1.f37c8ap+95 : std::ldexp(6381956970095103.0, 797)));
    return column;
  }

  /// In units of the last place; infinite for a wrong zero, infinity or NaN.
  static double error(T got, long double wanted) {
    if (std::isnan(wanted) || std::isnan(got))
      return std::isnan(wanted) && std::isnan(got) ? 0 : INFINITY;
    if (wanted == 0 || std::isinf(got) || std::isinf(wanted))
      return encode(got) == encode(static_cast<T>(wanted)) ? 0 : INFINITY;
    int exponent = std::max(std::ilogb(wanted), Limits::min_exponent - 1);
    return std::abs(got - wanted) / std::ldexp(1.0L, exponent - Limits::digits + 1);
  }
};

struct Function {
  Kind kind;
  long double (*reference)(long double);
  double bound;
};

template <typename T>
void checkFunctions(ArrayRef<Function> functions, const char *precision = "strict") {
  using R = Reals<T>;
  Column x = R::samples();
  auto body = [&](Kernel &kernel, ValueRange in) {
    return llvm::map_to_vector(functions, [&](Function f) { return kernel.map(f.kind, in); });
  };
  for (const Form &form : forms()) {
    for (auto [f, y] : llvm::zip_equal(functions, evaluate(form, R::element, x, body, precision))) {
      std::pair<double, T> worst;
      for (auto [in, out] : llvm::zip_equal(x, y))
        worst = std::max(worst, {R::error(R::decode(out), f.reference(R::decode(in))), R::decode(in)});
      EXPECT_LE(worst.first, f.bound)
          << nameOf(f.kind).str() << " of " << worst.second << " on " << form.target;
    }
  }
}

const Function kFunctions[] = {{Kind::Exp, expl, 1.5},
                               {Kind::Exp2, exp2l, 1.5},
                               {Kind::Expm1, expm1l, 3},
                               {Kind::Log, logl, 1.5},
                               {Kind::Log2, log2l, 2},
                               {Kind::Log1p, log1pl, 1.5},
                               {Kind::Sqrt, sqrtl, 0.501},
                               {Kind::Sin, sinl, 3},
                               {Kind::Cos, cosl, 3},
                               {Kind::Tanh, tanhl, 3},
                               {Kind::Erf, erfl, 1.5},
                               {Kind::Floor, floorl, 0},
                               {Kind::Ceil, ceill, 0},
                               {Kind::Round, nearbyintl, 0},
                               {Kind::Rsqrt, [](long double x) { return 1 / sqrtl(x); }, 2}};

TEST(Elementwise, SingleFunctionsAreWithinTheirStatedErrors) { checkFunctions<float>(kFunctions); }
TEST(Elementwise, DoubleFunctionsAreWithinTheirStatedErrors) { checkFunctions<double>(kFunctions); }
TEST(Elementwise, FastFunctionsAreWithinTheirStatedErrors) {
  checkFunctions<float>({{Kind::Exp2, exp2l, 3}, {Kind::Tanh, tanhl, 6}}, "default");
}

template <typename T>
void checkPairs() {
  using R = Reals<T>;
  Column x, y;
  auto add = [&](T a, T b) {
    x.push_back(R::encode(a));
    y.push_back(R::encode(b));
  };
  for (uint64_t a : R::specials())
    for (uint64_t b : R::specials())
      add(R::decode(a), R::decode(b));
  std::mt19937 random(2);
  for (uint64_t bits : R::samples()) {
    T a = R::decode(bits),
      power = std::uniform_real_distribution<T>(-1.1, 1.1)(random) * R::Limits::max_exponent;
    T b = power / std::log2(std::abs(a));
    add(a, a < 0 ? std::round(b) : b);
  }
  size_t firstWhole = x.size();
  for (int base = -12; base <= 12; ++base)
    for (int power = 0; power <= 6; ++power)
      add(base, power);
  auto body = [](Kernel &kernel, ValueRange in) -> SmallVector<Value> {
    return {kernel.map(Kind::Pow, in), kernel.map(Kind::Min, in), kernel.map(Kind::Max, in)};
  };
  for (const Form &form : forms()) {
    std::vector<Column> got = evaluate(form, R::element, {x, y}, body);
    for (size_t i = 0; i < x.size(); ++i) {
      T a = R::decode(x[i]), b = R::decode(y[i]), least = R::decode(got[1][i]), most = R::decode(got[2][i]);
      ASSERT_LE(R::error(R::decode(got[0][i]), powl(a, b)), i < firstWhole ? 1.5 : 0) << a << " ** " << b;
      ASSERT_TRUE(std::isunordered(a, b) ? std::isnan(least) && std::isnan(most)
                                         : least == std::min(a, b) && most == std::max(a, b))
          << a << ", " << b;
    }
  }
}

TEST(Elementwise, SinglePowersAndExtremes) { checkPairs<float>(); }
TEST(Elementwise, DoublePowersAndExtremes) { checkPairs<double>(); }

TEST(Elementwise, IntegerDivisionFloorsAndNeverTraps) {
  const int64_t values[] = {0, 1, -1, 2, -2, 7, -7, 8, -8, 100, -101, INT64_MAX, INT64_MIN};
  Column x, y;
  for (int64_t a : values) {
    x.insert(x.end(), std::size(values), a);
    y.insert(y.end(), std::begin(values), std::end(values));
  }
  auto body = [](Kernel &kernel, ValueRange in) {
    SmallVector<Value> results;
    for (Value divisor : {in[1], kernel.integer(7), kernel.integer(8)})
      results.append({kernel.map(Kind::FloorDiv, {in[0], divisor}), kernel.map(Kind::Mod, {in[0], divisor})});
    return results;
  };
  for (const Form &form : forms()) {
    std::vector<Column> got = evaluate(form, Element::I64, {x, y}, body);
    for (size_t i = 0; i < x.size(); ++i) {
      for (size_t n = 0; n < 3; ++n) {
        __int128 a = static_cast<int64_t>(x[i]),
                 b = n ? 6 + static_cast<int64_t>(n) : static_cast<int64_t>(y[i]);
        __int128 remainder = b ? (a % b + b) % b : 0, quotient = b ? (a - remainder) / b : 0;
        ASSERT_EQ(got[2 * n][i], static_cast<uint64_t>(quotient));
        ASSERT_EQ(got[2 * n + 1][i], static_cast<uint64_t>(remainder));
      }
    }
  }
}

const llvm::fltSemantics &semanticsOf(Element element) {
  return cast<FloatType>(typeOf(element, context())).getFloatSemantics();
}

/// Quadruple precision holds every value of every type.
APFloat decode(uint64_t bits, Element element) {
  APInt word = APInt(64, bits).trunc(8 * bytesOf(element));
  APFloat value = isReal(element) ? APFloat(semanticsOf(element), word) : APFloat(APFloat::IEEEquad());
  bool inexact = false;
  if (isReal(element))
    value.convert(APFloat::IEEEquad(), APFloat::rmNearestTiesToEven, &inexact);
  else
    value.convertFromAPInt(word, element != Element::UI8, APFloat::rmNearestTiesToEven);
  return value;
}

uint64_t encode(APFloat value, Element element) {
  bool flag = false, wasNan = value.isNaN(), negative = value.isNegative();
  if (element == Element::I1)
    return !value.isZero();
  if (!isReal(element)) {
    APSInt whole(8 * bytesOf(element), element == Element::UI8);
    value.convertToInteger(whole, APFloat::rmTowardZero, &flag);
    return whole.getZExtValue();
  }
  value.convert(semanticsOf(element), APFloat::rmNearestTiesToEven, &flag);
  if (bytesOf(element) == 1 && !wasNan && !value.isFinite())
    value = APFloat::getLargest(semanticsOf(element), negative);
  return value.bitcastToAPInt().getZExtValue();
}

/// Every value of a narrow type. Of a wide one, few leading bits and a last place either way: ties for
/// others.
Column castSamples(Element element) {
  Column column;
  int width = 8 * bytesOf(element);
  if (width <= 16) {
    for (uint64_t bits = 0; bits < (element == Element::I1 ? 2 : 1u << width); ++bits)
      column.push_back(bits);
    return column;
  }
  if (isReal(element))
    column = element == Element::F32 ? Reals<float>::specials() : Reals<double>::specials();
  std::mt19937_64 random(3);
  for (int i = 0; i < 8000; ++i) {
    int64_t leading = static_cast<int64_t>(random()) >> (63 - random() % 26);
    uint64_t bits = static_cast<uint64_t>(leading) << random() % width;
    if (isReal(element))
      bits = encode(
          APFloat(std::ldexp(leading, static_cast<int>(random() % (i % 4 ? 70 : 300)) - (i % 4 ? 30 : 160))),
          element);
    column.insert(column.end(), {bits - 1, bits, bits + 1});
  }
  return column;
}

TEST(Elementwise, CastsRoundOnceAndSaturate) {
  auto all = llvm::map_to_vector(kElementNames, [](auto name) { return *elementNamed(name); });
  auto body = [&](Kernel &kernel, ValueRange in) {
    return llvm::map_to_vector(all, [&](Element to) { return kernel.cast(in[0], to); });
  };
  for (Element from : all) {
    Column x = castSamples(from);
    for (const Form &form : forms()) {
      std::vector<Column> got = evaluate(form, from, x, body);
      for (size_t i = 0; i < x.size(); ++i) {
        APFloat value = decode(x[i], from);
        for (auto [to, y] : llvm::zip_equal(all, got))
          ASSERT_TRUE(value.isNaN() && isReal(to) ? decode(y[i], to).isNaN() : y[i] == encode(value, to))
              << nameOf(from) << " 0x" << std::hex << x[i] << " gave " << nameOf(to) << " 0x" << y[i];
      }
    }
  }
}

} // namespace
