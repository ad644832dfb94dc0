// The expected values are worked out by hand from the language's definition.
#include "nautilus/Reference/Reference.h"

#include "nautilus/Dialect/Spec/SpecFile.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/APFloat.h"

#include <cmath>
#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace nautilus;
using namespace nautilus::reference;

namespace {

constexpr double kInf = INFINITY, kNan = NAN;
using Values = std::vector<double>;

class Reference : public testing::Test {
protected:
  void load(const std::string &parameters, const std::string &lines) {
    module = parseSpecText("nautilus.spec @t(" + parameters + ") static(N = 4, Z = 0) {\n" + lines + "\n}",
                           "t", &context);
    if (!module)
      throw std::invalid_argument(lines);
    spec = *module->getOps<SpecOp>().begin();
  }

  Evaluation run(const std::string &parameters, const std::string &lines) {
    load(parameters, lines);
    return *evaluate(spec, spec.getStaticSizes(), *generateInputs(spec, spec.getStaticSizes(), 1));
  }

  static void expectValues(const Array &array, const Values &expected) {
    Values actual = array.reals;
    actual.insert(actual.end(), array.integers.begin(), array.integers.end());
    ASSERT_EQ(actual.size(), expected.size());
    for (auto [is, should] : llvm::zip(actual, expected))
      EXPECT_TRUE(is == should || std::abs(is - should) < 1e-14 || (std::isnan(is) && std::isnan(should)))
          << is << " should be " << should;
  }

  /// `x` is 1, -2, 3, -4.
  void expect(const std::string &definition, const Values &expected) {
    SCOPED_TRACE(definition);
    std::string example = "example x[n] = (n + 1) * (1 - n mod 2 * 2)\n";
    expectValues(run("x: f32[N]", example + definition + " return y").results[0].values, expected);
  }

  int64_t integer(const std::string &value) {
    return run("", "y = " + value + " return y").results[0].values.integers.at(0);
  }

  bool isDiscontinuous(const std::string &lines) {
    return run("x: f32[N], k: i32[N]", lines + " return y").results[0].discontinuous;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  SpecOp spec;
};

TEST_F(Reference, Operators) {
  expect("y = 2 + 3 * 4 - -2 ** 2 + 2 ** 3 ** 2 + 2 ** -1", {530.5});
  expect("y = 1e-1 * 1e1 + 2.5E+1 + 1. + 7 / 2", {30.5});
  expect("y[i < N] = 0 < i <= 2", {0, 1, 1, 0});
  expect("y[i < N] = not i > 1 and i >= 1 or i == 3", {0, 1, 0, 1});
  expect("y[i] = (x[i] > 0) + (i > 1) * 2", {1, 0, 3, 2});
  expect("y[i] = where(i, x[i], nan) ", {kNan, -2, 3, -4});
}

TEST_F(Reference, Updates) {
  expect("y[i] = x[i] update[i < 3] y[2 * i - 1] = 10 + i", {1, 11, 3, 12});
  // Every point reads what was there before the line.
  expect("y[i] = x[i] update[i < N] y[i] = y[i - 1]", {0, 1, -2, 3});
  expect("old[i] = x[i] update[i < N] old[i] = 5 y[i] = old[i] + x[i]", {6, 3, 8, 1});
  expect("y[i] = i8(x[i]) update[i < 1] y[i] = 300.5", {127, -2, 3, -4});
}

TEST_F(Reference, Recurrences) {
  expect("recur[t] y[t] = 2 * y[t - 1] + x[t]", {1, 0, 3, 2});
  expect("recur[t] y[t < 6] = i64(y[t - 1] + y[t - 2] + (t == 0))", {1, 1, 2, 3, 5, 8});
  expect("recur[t] y[d < 2, t < 3] = sum[e < 2](y[e, t - 1]) + d", {0, 1, 3, 1, 2, 4});
}

TEST_F(Reference, Segments) {
  // The segments are {0}, {} and {1, 2}.
  const std::string offsets = "o[b < 4] = b - (b == 2) ";
  expect(offsets + "y[b < 3] = sum[j in o[b]](x[j])", {1, 0, 1});
  expect(offsets + "y[b < 3] = mean[j in o[b]](x[j])", {1, kNan, 0.5});
  expect(offsets + "y[b < 3] = min[j in o[b]](x[j])", {1, kInf, -2});
  expect(offsets + "y[b < 3] = argmax[j in o[b]](x[j])", {0, -1, 2});
  expect(offsets + "y[i < 5] = segment(o, i - 1)", {-1, 0, 2, 2, 3});
  expect(offsets + "y[j] = cumsum[j in o[2]](x[j])", {0, -2, 1, 1});
}

TEST_F(Reference, DivisionFloors) {
  expect("y[i] = i64(x[i]) floordiv 3", {0, -1, 1, -2});
  expect("y[i] = i64(x[i]) mod -3", {-2, -2, 0, -1});
  expect("y[i] = x[i] floordiv 1.5", {0, -2, 2, -3});
  expect("y[i] = x[i] mod 1.5", {1, 1, 0, 0.5});
  expect("y = 5 floordiv Z + 5 mod Z + 5.0 floordiv Z + 5.0 mod Z", {0});
}

TEST_F(Reference, IntegersWrap) {
  EXPECT_EQ(integer("9223372036854775807 + 1"), INT64_MIN);
  EXPECT_EQ(integer("-9223372036854775808 floordiv -1"), INT64_MIN);
  EXPECT_EQ(integer("-9223372036854775808 mod -1"), 0);
  EXPECT_EQ(integer("abs(-9223372036854775807) - 1"), INT64_MAX - 1);
  EXPECT_EQ(integer("argmax[i < 2](9007199254740992 + i)"), 1);
  EXPECT_EQ(integer("i64(inf)"), INT64_MAX);
  EXPECT_EQ(integer("max[i < Z](i)"), INT64_MIN);
}

TEST_F(Reference, Functions) {
  expect("y[i < N] = round(i - 0.5)", {0, 0, 2, 2});
  expect("y = floor(-1.5) * 10 + ceil(-1.5)", {-21});
  expect("y = exp(log(3)) + exp2(log2(5)) + expm1(log1p(0.5)) + sqrt(9) * rsqrt(4)", {10});
  expect("y = sin(1) - 2 * cos(1) + 4 * tanh(1) + erf(1)",
         {0.8414709848078965 - 2 * 0.5403023058681398 + 4 * 0.7615941559557649 + 0.8427007929497149});
  expect("y[i < 2] = min(where(i, nan, 1), where(i, 1, nan))", {kNan, kNan});
  expect("y[i < 2] = max(where(i, nan, 1), where(i, 1, nan))", {kNan, kNan});
}

TEST_F(Reference, Shorthand) {
  expect("y[i] = relu(x[i])", {1, 0, 3, 0});
  expect("y = sigmoid(log(3))", {0.75});
  expect("y = silu(log(3)) / log(3)", {0.75});
  expect("y = gelu(1)", {0.8413447460685429});
  expect("y[i < 3] = softplus((i - 1) * 1000)", {0, std::log(2), 1000});
  expect("y = mean[i, j < 2](x[i] + j)", {0});
  expect("y[i < N] = softmax[i](1000 + log(i == 1 or i == 2))", {0, 0.5, 0.5, 0});
  expect("y[i < 2] = softmax[i](-inf)", {0, 0});
  expect("y = logsumexp[i](log(abs(x[i])))", {std::log(10)});
  expect("y = logsumexp[i < N](-inf)", {-kInf});
}

TEST_F(Reference, Casts) {
  expect("y[i] = i8(x[i] * 45.9)", {45, -91, 127, -128});
  expect("y[i] = ui8(i64(x[i]) * 100)", {100, 0, 255, 0});
  expect("y = i32(nan) + i1(nan) * 2 + i1(0.25) * 4", {6});
  expect("y[i] = f8E4M3FN(x[i] * 150)", {144, -288, 448, -448});
  expect("y[i] = f16(x[i] * 20001)", {20000, -40000, 60000, -kInf});
  expect("y = f8E5M2(-inf)", {-57344});
}

TEST_F(Reference, RoundsAsAPFloatDoes) {
  std::pair<Element, const llvm::fltSemantics *> formats[] = {{Element::F16, &APFloat::IEEEhalf()},
                                                              {Element::BF16, &APFloat::BFloat()},
                                                              {Element::F32, &APFloat::IEEEsingle()},
                                                              {Element::F8E4M3FN, &APFloat::Float8E4M3FN()},
                                                              {Element::F8E5M2, &APFloat::Float8E5M2()}};
  std::mt19937_64 random(1);
  for (auto [element, semantics] : formats) {
    for (int trial = 0; trial < 20000; ++trial) {
      // Few bits make many ties.
      double value = std::ldexp(static_cast<int64_t>(random()) >> (36 + random() % 26),
                                static_cast<int>(random() % 300) - 170);
      APFloat narrow(value);
      bool inexact = false;
      narrow.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
      if (!narrow.isFinite() && bytesOf(element) == 1)
        narrow = APFloat::getLargest(*semantics, value < 0);
      ASSERT_EQ(roundToReal(value, element), narrow.convertToDouble()) << nameOf(element) << " " << value;
    }
  }
}

TEST_F(Reference, Reductions) {
  expect("y = sum[i](x[i]) * 100 + prod[i](x[i])", {-176});
  expect("y = max[i](x[i]) * 10 + min[i](x[i])", {26});
  expect("y = any[i](x[i] > 2) * 2 + all[i](x[i] > 2)", {2});
  expect("y = argmax[i < 300](min(i, 200)) * 10 + argmin[i](x[i])", {2003});
  expect("y = argmin[i](where(i >= 1, nan, x[i]))", {1});
  expect("y = argmax[i < N](-inf)", {0});
  expect("y[i] = cumsum[i](x[i])", {1, -1, 2, -2});
  expect("y[i < 2, j < 3] = cumsum[i](cumsum[j](1))", {1, 2, 3, 2, 4, 6});
  expect("y = sum[i < 1000, j < 300](i * j)", {499500.0 * 44850});
  expect("y[i] = sum[j](x[j] * max[k](x[k] * (i - j))) + 0 * x[i]", {-32, -17, -16, 6});
}

TEST_F(Reference, NoElements) {
  expect("y[k < 5] = where(k == 0, sum[i < Z](1.5), where(k == 1, prod[i < Z](2), where(k == 2, max[i < "
         "Z](1.0), "
         "where(k == 3, argmax[i < Z](1), all[i < Z](i > 9)))))",
         {0, 1, -kInf, -1, 1});
  expect("y = mean[i < Z - 1, j < Z - 2](1)", {kNan});
  expect("y[i < 1000000000000, j < Z - 1] = 1", {});
}

TEST_F(Reference, ReadsOutsideGiveZero) {
  expect("y[i < 6] = x[i - 1]", {0, 1, -2, 3, -4, 0});
  expect(
      "t[i < 2, j < 2] = 1 + i + j  y[i < 3] = t[i, 1] + t[0, i] + t[-1, 3] + t[i * 4611686018427387904, 9]",
      {3, 5, 0});
}

TEST_F(Reference, CountsStrayReadsThatAreSelected) {
  auto count = [&](const std::string &line) {
    return run("x: f32[N], k: i32[N]", "example k[n] = 3 * n - 1\n" + line + " return y").strayReads;
  };
  EXPECT_EQ(count("y[i] = x[k[i]]"), 3);
  EXPECT_EQ(count("y[i] = softmax[i](x[k[i]])"), 3);
  EXPECT_EQ(count("y[i] = where(k[i] < N, x[k[i]], 0)"), 1);
  EXPECT_EQ(count("y[j < 2] = sum[i](where(i > j + 1, 0, x[k[i]]))"), 2);
  EXPECT_EQ(count("y[i < N] = x[i + 2]"), 0);
}

TEST_F(Reference, GivesBothOutcomesOfAMaskedNan) {
  Evaluation masked = run("x: f32[N]", "example x[n] = where(n == 2, nan, 1)\n"
                                       "p[i < N, j < N] = exp(where(j <= i, 0, -inf))\n"
                                       "y[i] = sum[j](p[i, j] * x[j]) z = sum[j](x[j]) return y, z");
  expectValues(masked.results[0].values, {kNan, kNan, kNan, kNan});
  expectValues(masked.results[0].skippingMasked.value(), {1, 2, kNan, kNan});
  EXPECT_FALSE(masked.results[1].skippingMasked);
  EXPECT_FALSE(
      run("x: f32[N]", "example x[n] = nan y = sum[n](0 * x[n]) return y").results[0].skippingMasked);
}

TEST_F(Reference, KnowsWhichResultsAreDiscontinuous) {
  EXPECT_TRUE(isDiscontinuous("t[i] = exp(x[i]) y = argmax[i](t[i])"));
  EXPECT_TRUE(isDiscontinuous("t[i] = floor(x[i] * 3) y = sum[i](t[i])"));
  EXPECT_TRUE(isDiscontinuous("y[i] = f8E5M2(x[i] / 3)"));
  EXPECT_FALSE(isDiscontinuous("y = argmax[i](abs(x[i]))"));
  EXPECT_FALSE(isDiscontinuous("y[i] = i8(k[i] * k[i] floordiv 3)"));
  EXPECT_FALSE(isDiscontinuous("y[i] = f16(softmax[i](where(k[i] > 5, x[i] * 2, -inf)))"));
}

TEST_F(Reference, DrawsInputsFromTheSeed) {
  load("x: bf16[10001], k: i8[1000], b: i1[100], s: f32",
       "example s = s * 0 + max[n](k[n])  y = s  return y");
  DictionaryAttr sizes = spec.getStaticSizes();
  Inputs inputs = *generateInputs(spec, sizes, 7);
  EXPECT_EQ(inputs["x"].reals, generateInputs(spec, sizes, 7)->at("x").reals);
  EXPECT_NE(inputs["x"].reals, generateInputs(spec, sizes, 8)->at("x").reals);
  double sum = 0, squares = 0;
  for (double value : inputs["x"].reals) {
    EXPECT_EQ(value, roundToReal(value, Element::BF16));
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / 10001, 0, 0.05);
  EXPECT_NEAR(squares / 10001, 1, 0.05);
  EXPECT_EQ(*llvm::max_element(inputs["b"].integers), 1);
  expectValues(inputs["s"], {99});
  Inputs given = {{"s", Array{Element::F32, {}, {5}}}};
  expectValues(generateInputs(spec, sizes, 7, given)->at("s"), {5});
}

TEST_F(Reference, RefusesWhatItCannotHold) {
  std::string message;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) { message = diagnostic.str(); });
  load("", "y[i < 4000000000, j < 4000000000] = 1 return y");
  EXPECT_TRUE(failed(evaluate(spec, spec.getStaticSizes(), {})));
  EXPECT_NE(message.find("its limit is 4 GiB"), std::string::npos);
  load("x: f32[N]", "y = x[0] return y");
  EXPECT_TRUE(failed(evaluate(spec, spec.getStaticSizes(), {})));
  EXPECT_NE(message.find("'x' is missing"), std::string::npos);
}

TEST_F(Reference, WorkFollowsEachReductionsOwnIndices) {
  load("s: f32[1000, 1000], v: f32[1000, 10]", "o[i, d] = sum[j](softmax[j](s[i, j]) * v[j, d]) return o");
  Work work = estimateWork(spec, spec.getStaticSizes());
  EXPECT_GT(work.operations, 1e7);
  EXPECT_LT(work.operations, 1e8);
  EXPECT_GT(work.bytes, 8e6);
}

} // namespace
