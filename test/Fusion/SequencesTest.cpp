// Causal sums that become recurrences over chunks, and the recurrences, updates and segments that specs
// state.
#include "Fixture.h"

namespace nautilus::fusion {
namespace {

struct Case {
  const char *name;
  std::string lines;
};

std::ostream &operator<<(std::ostream &os, const Case &c) { return os << c.name; }
std::string nameOfCase(const testing::TestParamInfo<Case> &info) { return info.param.name; }

std::string causal(const std::string &lines) {
  return "nautilus.spec @t(q: f32[H, T, 2], k: f32[H, T, 2], v: f32[H, T, 2], g: f32[H, T], len: i32[H])\n"
         "dynamic(H = 64, T = 8192) {\n" +
         lines + "\n return o }";
}

const std::string kScores = "s[h, i, j] = sum[d](q[h, i, d] * k[h, j, d])\n";
const std::string kDecay = "a[h, t] = cumsum[t](g[h, t])\n";
std::string weighted(const std::string &weight) {
  return kScores + "o[h, i, e] = sum[j](" + weight + " * v[h, j, e])";
}

class Chunks : public FusionTest, public testing::WithParamInterface<Case> {};

TEST_P(Chunks, CarryATotalAndAreRight) {
  for (const char *target : {"cpu", "sm_90"}) {
    Fused fused = fuse(causal(GetParam().lines), {.target = target, .aligned = false});
    EXPECT_TRUE(said("in chunks of"));
    // Three chunks, and the ends.
    for (int64_t length : {0, 1, 270})
      expectRight(fused, {{"H", 1}, {"T", length}}, 2e-4);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Causal, Chunks,
    testing::Values(
        Case{"Plain", weighted("where(j <= i, s[h, i, j], 0)")},
        Case{"Strict", weighted("where(j < i, s[h, i, j], 0)")},
        Case{"MaskAsAFactor", weighted("(i >= j) * s[h, i, j]")},
        Case{"Padded", "example len[h] = 200\n" + weighted("where(j <= i and j < len[h], s[h, i, j], 0)")},
        Case{"PowerOfTheDistance", weighted("where(j <= i, s[h, i, j] * 0.97 ** (i - j), 0)")},
        Case{"DistanceInAnExponent", weighted("where(j <= i, s[h, i, j] * exp((j - i) / (h + 1)), 0)")},
        Case{"Decay", "example g[h, t] = -abs(g[h, t]) / 20\n" + kDecay +
                          weighted("where(j <= i, s[h, i, j] * exp(a[h, i] - a[h, j]), 0)")},
        // Over one chunk the decay is far below the least f32.
        Case{"StrongDecay", "example g[h, t] = -round(8 * abs(g[h, t]))\n" + kDecay +
                                weighted("where(j <= i, s[h, i, j] * exp(a[h, i] - a[h, j]), 0)")},
        Case{"GrowthAndDecay", "example g[h, t] = round(g[h, t])\n" + kDecay +
                                   weighted("where(j <= i, s[h, i, j] * exp(a[h, i] - a[h, j]), 0)")},
        Case{"MaskInTheExponent", "example g[h, t] = -abs(g[h, t]) / 20\n" + kDecay +
                                      weighted("s[h, i, j] * exp(where(j <= i, a[h, i] - a[h, j], -inf))")},
        Case{"DecayForEachChannel",
             "example g[h, t] = -abs(g[h, t]) / 20\n a[h, t, d < 2] = cumsum[t](g[h, t] * (d + 1))\n"
             "s[h, i, j] = sum[d](q[h, i, d] * k[h, j, d] * exp(a[h, i, d] - a[h, j, d]))\n"
             "o[h, i, e] = sum[j](where(j <= i, s[h, i, j], 0) * v[h, j, e])"},
        Case{"Future", weighted("where(j >= i, s[h, i, j] / abs(g[h, j]) ** 0.25, 0)")},
        Case{"PowerOfTheFuture", weighted("where(j > i, s[h, i, j] * 0.97 ** (j - i), 0)")},
        Case{"StrongDecayOfTheFuture", "example g[h, t] = -round(8 * abs(g[h, t]))\n" + kDecay +
                                           weighted("where(j >= i, s[h, i, j] * exp(a[h, j] - a[h, i]), 0)")},
        Case{"Normalised", "w[h, i, j] = where(j <= i, sum[d](exp(q[h, i, d]) * exp(k[h, j, d])), 0)\n"
                           "o[h, i, e] = sum[j](w[h, i, j] * v[h, j, e]) / sum[j](w[h, i, j])"}),
    nameOfCase);

TEST_F(FusionTest, ASumThatDoesNotSeparateIsNotChunked) {
  for (const char *weight : {"where(j <= i, tanh(s[h, i, j]), 0)", "where(0 <= i - j < 9, s[h, i, j], 0)",
                             "where(j <= i and j >= i, s[h, i, j], 0)"}) {
    Fused fused = fuse(causal(weighted(weight)));
    EXPECT_FALSE(said("in chunks of"));
    expectRight(fused, {{"H", 1}, {"T", 140}}, 1e-4);
  }
}

class Stated : public FusionTest, public testing::WithParamInterface<Case> {};

TEST_P(Stated, IsRightUnderAllPlans) {
  expectRightUnderAllPlans("nautilus.spec @t(x: f32[T, D], z: f32[T, D], w: f32[D, D], at: i32[4])\n"
                           "dynamic(T = 4096, D = 512) {\n example at[b] = b * b - 1\n" +
                               GetParam().lines + "\n}",
                           {{{"T", 9}, {"D", 5}}, {{"T", 1}, {"D", 1}}, {{"T", 0}, {"D", 3}}}, 1e-4);
}

INSTANTIATE_TEST_SUITE_P(
    Forms, Stated,
    testing::Values(
        Case{"Walk", "recur[t] h[t, d] = tanh(h[t - 1, d] * z[t, d] + x[t, d])\n return h"},
        Case{"TwoStepsBack", "recur[t] h[t, d] = sin(h[t - 1, d] - h[t - 2, d]) + x[t, d]\n return h"},
        Case{"Mixing", "recur[t] h[t, d] = tanh(sum[e](h[t - 1, e] * w[d, e]) + x[t, d])\n"
                       "y[d] = sum[t](h[t, d])\n return y"},
        Case{"Scatter", "update[b, d] x[at[b], d] = sum[e](w[e, d]) + b\n return x"},
        Case{"ReadBeforeAndAfter", "old[t, d] = x[t, d] * 2\n update[b, d] x[at[b], d] = w[b + 0, d]\n"
                                   "y[t, d] = old[t, d] + x[t, d]\n return y, x"},
        Case{"ShiftInPlace", "update[t < T, d] x[t, d] = x[t - 1, d] + 1\n return x"},
        Case{"UpdateOfADefinition", "y[t, d] = x[t, d]\n update[b, d] y[at[b], d] = z[b + 0, d]\n return y"},
        Case{"Segments", "y[b < 3, d] = mean[t in at[b]](x[t, d]) + logsumexp[t in at[b]](z[t, d])\n"
                         "n[b < 3, d] = argmax[t in at[b]](x[t, d])\n return y, n"},
        Case{"OwnSegment", "y[t, d] = x[t, d] - max[u in at[segment(at, t)]](x[u, d])\n return y"}),
    nameOfCase);

} // namespace
} // namespace nautilus::fusion
