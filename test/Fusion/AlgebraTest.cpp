// Each case says how far the default plan fuses it, and is then run under every kind of plan.
#include "Fixture.h"

#include "nautilus/Analysis/Separability.h"
#include "nautilus/Analysis/Simplify.h"

namespace nautilus::fusion {
namespace {

struct Case {
  const char *name;
  size_t kernels, loops;
  std::string lines;
  /// The first loop's `live`, if it matters.
  const char *live = nullptr;
  double tolerance = 1e-4;
};

std::ostream &operator<<(std::ostream &os, const Case &c) { return os << c.name; }
std::string nameOfCase(const testing::TestParamInfo<Case> &info) { return info.param.name; }

class Algebra : public FusionTest, public testing::WithParamInterface<Case> {};

TEST_P(Algebra, FusesAndIsRight) {
  const Case &c = GetParam();
  std::string text = "nautilus.spec @t(x: f32[M, N], z: f32[M, N], v: f32[N, 4], w: f32[N, 3], q: f32[M, 3], "
                     "t: f32[M], len: i32[M], keep: i1[M, N]) dynamic(M = 65536, N = 512) {\n" +
                     c.lines + "\n}";
  Fused fused = fuse(text);
  ASSERT_TRUE(fused.program) << messages;
  EXPECT_EQ(fused.kernels.size(), c.kernels) << messages;
  EXPECT_EQ(fused.loops(), c.loops) << messages;
  Expr live = fused.kernels[0].loops.empty() ? Expr() : fused.kernels[0].loops[0].live;
  if (c.live)
    EXPECT_EQ(live ? toString(live) : "", c.live);
  expectRightUnderAllPlans(text, {{{"M", 4}, {"N", 43}}, {{"M", 2}, {"N", 1}}, {{"M", 2}, {"N", 0}}},
                           c.tolerance);
}

const std::string kScores = "s[i, j] = 20 * sum[d](q[i, d] * w[j, d])\n";
const std::string kWeights =
    "m[i] = max[j](s[i, j])\n p[i, j] = exp(s[i, j] - m[i])\n l[i] = sum[j](p[i, j])\n";
const std::string kOutput = "o[i, e] = sum[j](p[i, j] / l[i] * v[j, e])\n return o";
const std::string kLengths = "example len[i] = i * 13\n";

INSTANTIATE_TEST_SUITE_P(
    Exponentials, Algebra,
    testing::Values(
        Case{"Textbook", 1, 1, kScores + kWeights + kOutput},
        Case{"OtherOrder", 1, 1,
             "a[u, r] = sum[c](w[u, c] * q[r, c])\n top[r] = max[u](a[u, r])\n"
             "y[e, r] = sum[u](v[u, e] * (exp(-top[r] + a[u, r]) / sum[n](exp(-top[r] + a[n, r]))))\n return "
             "y"},
        Case{"DivisionLast", 1, 1,
             kScores + kWeights + "o[i, e] = sum[j](p[i, j] * v[j, e]) / l[i]\n return o"},
        Case{"BaseTwo", 1, 1,
             kScores +
                 "m[i] = max[j](s[i, j])\n p[i, j] = exp2((s[i, j] - m[i]) * 1.44)\n l[i] = sum[j](p[i, "
                 "j])\n" +
                 kOutput},
        Case{"PowerOfTwo", 1, 1,
             kScores + "m[i] = max[j](s[i, j])\n p[i, j] = 2 ** (s[i, j] - m[i])\n l[i] = sum[j](p[i, j])\n" +
                 kOutput},
        Case{"ScaledApart", 1, 1,
             kScores +
                 "m[i] = max[j](s[i, j])\n p[i, j] = exp2(s[i, j] * 0.3 - m[i] * 0.3)\n l[i] = sum[j](p[i, "
                 "j])\n" +
                 kOutput},
        Case{"MinimumOfNegated", 1, 1,
             kScores + "n[i] = min[j](-s[i, j])\n p[i, j] = exp(n[i] - -s[i, j])\n l[i] = sum[j](p[i, j])\n" +
                 kOutput},
        Case{"TwoValues", 1, 1,
             kScores + kWeights +
                 "a[i, e] = sum[j](p[i, j] / l[i] * v[j, e])\n b[i, f] = sum[j](p[i, j] / l[i] * w[j, f])\n "
                 "return a, b"},
        Case{"StatisticsReturned", 1, 1, kScores + kWeights + kOutput + ", m, l"},
        Case{"TemperatureOfAnySign", 1, 1,
             "example t[i] = i - 1\n m[i] = max[j](x[i, j])\n y[i] = sum[j](exp((x[i, j] - m[i]) * t[i]))\n "
             "return y"},
        Case{"UnrelatedMaximum", 1, 1,
             "example z[i, j] = where(j == N - 1, 1, -500)\n m[i] = max[j](z[i, j])\n y[i] = sum[j](exp(x[i, "
             "j] - m[i]))\n return y"},
        Case{"ThroughLogSumExp", 1, 1,
             kScores + "lse[i] = logsumexp[j](s[i, j])\n o[i, e] = sum[j](exp(s[i, j] - lse[i]) * v[j, e])\n "
                       "return o"},
        Case{"Unstabilised", 1, 1,
             "example x[i, j] = 84 + tanh(x[i, j]) / 2\n p[i, j] = exp(x[i, j])\n l[i] = sum[j](p[i, j])\n"
             "o[i, e] = sum[j](p[i, j] / l[i] * (500 + v[j, e]))\n return o"},
        Case{"EmptyRowIsNaN", 1, 1,
             kLengths + "s[i, j] = where(j < len[i], x[i, j] - 200, -inf)\n" + kWeights + kOutput,
             "j < len[i]"},
        Case{"LateFirstKey", 1, 1,
             "s[i, j] = where(j >= N - 1 - i, x[i, j] - 200, -inf)\n o[i, e] = sum[j](softmax[j](s[i, j]) * "
             "v[j, e])\n return o",
             "N - i - 1 <= j"},
        Case{"MaskedAfterwards", 1, 1,
             kLengths + "m[i] = max[j](where(j < len[i], x[i, j], -inf))\n p[i, j] = where(j < len[i], "
                        "exp(x[i, j] - m[i]), 0)\n"
                        "l[i] = sum[j](p[i, j])\n o[i, e] = sum[j](where(j < len[i], p[i, j] / l[i], 0) * "
                        "v[j, e])\n return o",
             "j < len[i]"},
        Case{"Dropout", 1, 1,
             kScores + kWeights +
                 "o[i, e] = sum[j](where(keep[i, j], p[i, j] / l[i] / 0.9, 0) * v[j, e])\n return o",
             ""},
        Case{"DifferenceOfTwo", 1, 1,
             "o[i, e] = sum[j]((softmax[j](x[i, j]) - t[i] * softmax[j](z[i, j])) * v[j, e])\n return o"},
        Case{"GuardedDivision", 1, 1,
             kScores + kWeights +
                 "o[i, e] = sum[j](where(l[i] < 1.01, 0, p[i, j] / l[i]) * v[j, e])\n return o"},
        Case{"MaskedOutNaN", 1, 1,
             "example v[j, e] = where(j > 3, nan, v[j, e])\n s[i, j] = where(j > i, -inf, x[i, j])\n" +
                 kWeights + "o[i, e] = sum[j](where(j <= i, p[i, j] * v[j, e], 0)) / l[i]\n return o",
             "j <= i"},
        Case{"FiniteMaskIsNotSkipped", 1, 1,
             kLengths + "s[i, j] = where(j < len[i], x[i, j], -1e30)\n" + kWeights + kOutput, ""},
        Case{"Window", 1, 1,
             kScores + "y[i] = logsumexp[j](where(keep[i, j] and 0 <= j - i < 9, s[i, j], -inf) * 0.5 + z[i, "
                       "j])\n return y",
             "keep[i, j] and 0 <= j - i and j - i < 9"}),
    nameOfCase);

const std::string kFarFromZero = "example x[i, j] = x[i, j] + 1000\n mu[i] = mean[j](x[i, j])\n";

INSTANTIATE_TEST_SUITE_P(
    Moments, Algebra,
    testing::Values(
        Case{"Variance", 1, 1, kFarFromZero + "y[i] = mean[j]((x[i, j] - mu[i]) ** 2)\n return y"},
        Case{"Covariance", 1, 1,
             kFarFromZero + "y[i] = sum[j]((x[i, j] - mu[i]) * (z[i, j] - mean[n](z[i, n])))\n return y", "",
             1e-3},
        Case{"Kurtosis", 1, 1,
             kFarFromZero + "sd[i] = sqrt(mean[j]((x[i, j] - mu[i]) ** 2) + 0.01)\n y[i] = mean[j](((x[i, j] "
                            "- mu[i]) / sd[i]) ** 4)\n return y",
             "", 1e-3},
        Case{"WeightedVariance", 1, 1,
             "example x[i, j] = where(keep[i, j], x[i, j] + 1000, 1e9)\n mu[i] = sum[j](keep[i, j] * x[i, "
             "j]) / sum[j](keep[i, j])\n"
             "y[i] = sum[j](keep[i, j] * (x[i, j] - mu[i]) ** 2)\n return y"},
        Case{"MaskedVariance", 1, 1,
             kLengths + "example x[i, j] = where(j < len[i], x[i, j] + 1000, nan)\n mu[i] = sum[j](where(j < "
                        "len[i], x[i, j], 0)) / len[i]\n"
                        "y[i] = sum[j](where(j < len[i], (x[i, j] - mu[i]) ** 2, 0))\n return y",
             "j < len[i]"},
        Case{"AroundUnrelatedPoint", 1, 1,
             "example z[i, j] = where(j == N - 1, 1, -1e10)\n y[i] = sum[j]((x[i, j] - max[n](z[i, n])) ** "
             "2)\n return y"},
        Case{"NaNStays", 1, 1,
             "example z[i, j] = where(i == 1 and j == 0, nan, z[i, j])\n y[i] = sum[j]((x[i, j] - "
             "mean[n](z[i, n])) ** 2)\n return y"},
        Case{"Entropy", 1, 1,
             "p[i, j] = softmax[j](x[i, j] * 3)\n y[i] = -sum[j](p[i, j] * log(p[i, j]))\n return y"},
        Case{"EntropyOfHugeScores", 1, 1,
             "example x[i, j] = x[i, j] + 100000\n p[i, j] = softmax[j](x[i, j])\n y[i] = -sum[j](p[i, j] * "
             "log2(p[i, j]))\n return y"},
        Case{"Divergence", 1, 1,
             "example z[i, j] = z[i, j] - 100000\n a[i, j] = softmax[j](x[i, j])\n b[i, j] = softmax[j](z[i, "
             "j])\n"
             "y[i] = sum[j](a[i, j] * log(a[i, j] / b[i, j]))\n return y"},
        Case{"DivergenceOfLogarithms", 1, 1,
             "a[i, j] = x[i, j] - logsumexp[n](x[i, n])\n b[i, j] = z[i, j] - logsumexp[n](z[i, n])\n"
             "y[i] = sum[j](exp(a[i, j]) * (a[i, j] - b[i, j]))\n return y"},
        Case{"DivergenceOfProducts", 1, 1,
             "a[i, j] = softmax[j](x[i, j])\n b[i, j] = softmax[j](z[i, j])\n"
             "y[i] = sum[j](a[i, j] * log(a[i, j]) - a[i, j] * log(b[i, j]))\n return y"},
        Case{"VarianceUnderSoftmax", 1, 1,
             "p[i, j] = softmax[j](x[i, j] * 4)\n e[i] = sum[j](p[i, j] * (z[i, j] + 100))\n y[i] = "
             "sum[j](p[i, j] * (z[i, j] + 100 - e[i]) ** 2)\n return y"},
        Case{"NormalisedOperand", 1, 1,
             kFarFromZero +
                 "y[i, e] = sum[j](((x[i, j] - mu[i]) * t[i] * w[j, 0] + w[j, 1]) * v[j, e])\n return y",
             "", 1e-3}),
    nameOfCase);

const std::string kAwkward =
    "example x[i, j] = where(i == 1, -inf, where(i == 2 and j mod 9 == 7, nan, round(x[i, j])))\n";

INSTANTIATE_TEST_SUITE_P(
    Others, Algebra,
    testing::Values(
        Case{"NotSeparable", 1, 2, "y[i] = mean[j](abs(sin(x[i, j] * max[n](x[i, n]))))\n return y"},
        Case{"ResidualsStayInOnePiece", 1, 2,
             "example z[i, j] = 1000 * x[i, j] + z[i, j]\n b[i] = sum[j](x[i, j] * z[i, j]) / sum[j](x[i, j] "
             "** 2)\n"
             "y[i] = 1 + sum[j]((z[i, j] - b[i] * x[i, j]) ** 2)\n return y",
             "", 1e-3},
        Case{"Siblings", 1, 1,
             "a[i] = sum[j](x[i, j])\n b[r] = max[n](x[r, n])\n c[i] = any[j](x[i, j] > 2)\n return a, b, c"},
        Case{"Positions", 1, 1,
             kAwkward + "a[i] = argmax[j](x[i, j])\n b[i] = argmin[j](x[i, j])\n c[i] = max[j](x[i, j])\n "
                        "return a, b, c"},
        Case{"PositionOfCondition", 1, 1, "y[i] = z[i, argmax[j](keep[i, j])]\n return y"},
        Case{"PositionInsideSum", 2, 2, "y[i] = sum[d](q[i, d] * argmax[j](x[i, j] * w[j, d]))\n return y"},
        Case{"Ties", 1, 1,
             kAwkward + "y[i] = sum[j](where(x[i, j] == max[n](x[i, n]), z[i, j], 0))\n return y"},
        Case{"OneElement", 1, 2, kScores + "y[i] = logsumexp[j](s[i, j]) - s[i, len[i] - 30]\n return y"},
        Case{"ZeroOutsideDefinition", 1, 0,
             "a[i, j] = exp(x[i, j]) + 1\n y[i, j < N] = a[i, j - 1] + a[i + 1, j]\n return y"},
        Case{"InfiniteFactorOfEmptySum", 1, 1, "y[i] = sum[j](x[i, j] / sum[n](z[i, n] ** 2))\n return y"},
        Case{"InvariantTerm", 1, 1, "y[i] = sum[j < N](t[i]) + max[j < N](t[i])\n return y"},
        Case{"OtherAxis", 3, 3, "o[i, e] = sum[j](softmax[i](x[i, j]) * v[j, e])\n return o"},
        Case{"ResultBesideEmptyIndex", 2, 2,
             "a[i] = sum[d](q[i, d])\n b[i, j] = a[i] * sum[d](q[i, d] * w[j, d])\n return a, b"},
        Case{"Scan", 2, 0, "y[i, j] = cumsum[j](x[i, j] * t[i])\n return y"},
        Case{"ScanOfConditions", 2, 0, "y[i, j] = cumsum[j](keep[i, j])\n return y"},
        Case{"ExactCast", 1, 0, "a[i, j] = bf16(x[i, j])\n y[i, j] = x[i, j] - exact(a[i, j])\n return y"}),
    nameOfCase);

TEST_F(FusionTest, ScansOverSeveralLevels) {
  Fused fused =
      fuse("nautilus.spec @t(x: i32[N]) dynamic(N = 16777216) {\n y[n] = cumsum[n](x[n])\n return y }");
  EXPECT_LT(fused.workspaceBytes(), 16777216);
  expectRight(fused, {{"N", 2500}}, 0);
}

TEST_F(FusionTest, NumericalCheckRejectsAWrongRepair) {
  Fused fused = fuse("nautilus.spec @t(x: f32[M, N]) dynamic(M = 4096, N = 64) {\n y[i] = logsumexp[j](x[i, "
                     "j])\n return y }");
  Loop loop = fused.kernels[0].loops[0];
  State sum = loop.states[1];
  EXPECT_TRUE(agreesNumerically({loop, sum.value}, sum, {}));
  loop.states[1].repair = previousOf(sum.value);
  EXPECT_FALSE(agreesNumerically({loop, sum.value}, sum, {}));
}

} // namespace
} // namespace nautilus::fusion
