// What is stored, how products are fed, and which schedules are refused.
#include "Fixture.h"

#include "nautilus/Analysis/Factors.h"
#include "nautilus/Compiler/ScheduleFile.h"

#include "llvm/Support/FormatVariadic.h"

#include <filesystem>
#include <fstream>
#include <regex>

namespace nautilus::fusion {
namespace {

class Plans : public FusionTest {
protected:
  /// For each matrix product, the types that its factors are fed in.
  std::string operandTypes(const std::string &text, const std::string &precision = "default",
                           const std::string &target = "sm_90") {
    Fused fused = fuse(text, {.target = target, .precision = precision});
    std::string types;
    for (const Kernel &kernel : fused.kernels)
      for (const Loop &loop : kernel.loops)
        forEachSum(loop, [&](llvm::ArrayRef<Expr> binders, Expr term) {
          if (!sidesOf(factorsOf(term), binders, Variation(kernel), fused.program))
            return;
          for (Expr side : term.operands())
            types +=
                std::string(side.is(Kind::Read) || side.is(Kind::Cast) ? nameOf(side.element()) : "real") +
                " ";
        });
    return types;
  }

  std::string errorOf(const std::string &text, const std::string &fusion) {
    ScheduleAttr schedule =
        parseSchedule("#schedule.plan<version = 1, fusion = <" + fusion + ">>", "s", &context);
    return schedule && fuse(text, {.schedule = schedule}).program ? "" : messages;
  }
};

std::string product(const std::string &x, const std::string &w, const std::string &term) {
  return "nautilus.spec @t(x: " + x + "[M, K], w: " + w + "[N, K], g: " + x +
         "[K], r: f32[M]) static(K = 16, N = 8) dynamic(M = 65536) {\n" + "y[m, n] = sum[k](" + term +
         ")\n return y }";
}

TEST_F(Plans, ExamplesKeepToTheirLimits) {
  int checked = 0;
  for (const auto &entry : std::filesystem::recursive_directory_iterator(NAUTILUS_EXAMPLES)) {
    if (entry.path().extension() != ".mlir" || entry.path().parent_path().filename() == "linalg")
      continue;
    std::ifstream file(entry.path());
    std::string text(std::istreambuf_iterator<char>(file), {});
    for (const char *target : {"cpu", "sm_90"}) {
      SCOPED_TRACE(entry.path().string() + " on " + target);
      Fused fused = fuse(text, {.target = target});
      ASSERT_TRUE(fused.program) << messages;
      std::smatch limit;
      if (std::regex_search(text, limit, std::regex("// kernels: (\\d+)"))) {
        EXPECT_LE(fused.kernels.size(), std::stoul(limit[1]));
        ++checked;
      }
      if (std::regex_search(text, limit, std::regex("// workspace: (\\d+)")))
        EXPECT_LE(fused.workspaceBytes(), std::stod(limit[1]) * (1 << 20));
    }
  }
  EXPECT_GT(checked, 60);
}

TEST_F(Plans, FactorsAreRoundedOnlyAsThePrecisionAllows) {
  EXPECT_EQ(operandTypes(product("f16", "f16", "x[m, k] * r[m] * w[n, k] / 3")), "f16 f16 ");
  EXPECT_EQ(operandTypes(product("f16", "f16", "f16(x[m, k] * r[m]) * w[n, k]")), "f16 f16 ");
  EXPECT_EQ(operandTypes(product("f16", "f16", "x[m, k] * g[k] * w[n, k]")), "real f16 ");
  EXPECT_EQ(operandTypes(product("f16", "f16", "relu(x[m, k]) * w[n, k]")), "f16 f16 ");
  EXPECT_EQ(operandTypes(product("f32", "f16", "softmax[k](x[m, k]) * w[n, k]")), "f16 f16 ");
  EXPECT_EQ(operandTypes(product("f32", "f16", "exp(x[m, k]) * w[n, k]")), "real f16 ");
  EXPECT_EQ(operandTypes(product("f32", "f32", "x[m, k] * w[n, k]")), "f32 f32 ");
  EXPECT_EQ(operandTypes(product("f32", "f32", "bf16(x[m, k]) * bf16(w[n, k])")), "bf16 bf16 ");
  EXPECT_EQ(operandTypes(product("f32", "i8", "x[m, k] * w[n, k]")), "f32 real ");
  EXPECT_EQ(operandTypes(product("bf16", "i8", "x[m, k] * w[n, k]"), "strict"), "bf16 bf16 ");
  EXPECT_EQ(operandTypes(product("f8E4M3FN", "f8E5M2", "x[m, k] * w[n, k]"), "strict"), "f16 f16 ");
  EXPECT_EQ(operandTypes(product("f32", "f16", "f16(softmax[k](x[m, k]) * x[m, k]) * w[n, k]")), "f16 f16 ");
  std::string gained = product("bf16", "bf16", "x[m, k] * g[k] * w[n, k]");
  EXPECT_EQ(operandTypes(gained), "bf16 bf16 ");
  EXPECT_EQ(operandTypes(gained, "fast"), "bf16 bf16 ");
  EXPECT_EQ(operandTypes(gained, "strict"), "real bf16 ");
  EXPECT_EQ(operandTypes(gained, "default", "cpu"), "real bf16 ");
}

TEST_F(Plans, StrictKeepsEveryCast) {
  std::string text = product("f32", "f32", "bf16(softmax[k](x[m, k])) * w[n, k]");
  EXPECT_EQ(fuse(text).loops(), 1u);
  Fused strict = fuse(text, {.target = "sm_90", .precision = "strict"});
  EXPECT_EQ(strict.loops(), 2u);
  expectRight(strict, {{"M", 3}}, 1e-5);
}

TEST_F(Plans, QuotientBeforeAStepIsExact) {
  Fused fused = fuse("nautilus.spec @t(x: f32[N]) dynamic(N = 64) {\n a[n] = x[n] / 49\n y[n] = floor(a[n] + "
                     "1) + x[n] / 3\n return y }");
  Expr value = fused.kernels[0].stores[0].value;
  EXPECT_TRUE(value.operand(0).contains(Kind::ExactDiv));
  EXPECT_TRUE(value.operand(1).is(Kind::Mul));
}

TEST_F(Plans, LowRankUpdateIsNeverFormed) {
  std::string text =
      "nautilus.spec @t(x: f32[M, K], w: f32[K, N], a: f32[K, 4], b: f32[4, N]) dynamic(M = 4096, K = 4096, "
      "N = 4096) {\n"
      "u[k, n] = w[k, n] + 2 * sum[r](a[k, r] * b[r, n])\n y[m, n] = sum[k](x[m, k] * u[k, n])\n return y }";
  EXPECT_LE(fuse(text).workspaceBytes(), 1 << 20);
  EXPECT_TRUE(said("never forms their sum"));
  expectRightUnderAllPlans(text, {{{"M", 3}, {"K", 7}, {"N", 5}}}, 1e-4);
}

TEST_F(Plans, ChainIsContractedInTheCheaperOrder) {
  std::string text =
      "nautilus.spec @t(q: f32[S, 4], k: f32[S, 4], v: f32[S, 4]) dynamic(S = 65536) {\n"
      "s[i, j] = sum[d](q[i, d] * k[j, d]) / 2\n y[i, e] = sum[j](s[i, j] * v[j, e])\n return y }";
  Fused fused = fuse(text);
  EXPECT_TRUE(said("another order"));
  EXPECT_EQ(toString(fused.kernels.back().loops[0].indices[0].bound()), "4");
  expectRightUnderAllPlans(text, {{{"S", 9}}}, 1e-4);
}

TEST_F(Plans, SegmentsAndGroupsUncoverProducts) {
  std::string text = "nautilus.spec @t(x: f16[C * 4, 64], w: i8[E, 3, 64], s: f32[3, 2], e: i32[C]) "
                     "dynamic(C = 4096, E = 5) {\n"
                     "example e[c] = e[c] mod E\n y[m, n] = sum[k](x[m, k] * w[e[m floordiv 4], n, k])\n"
                     "z[m, n] = sum[k](x[m, k] * (w[0, n, k] * s[n, k floordiv 32]))\n return y, z }";
  EXPECT_EQ(operandTypes(text), "f16 f16 f16 f16 ");
  EXPECT_TRUE(said("index 'm' is split into groups of 4"));
  EXPECT_TRUE(said("each segment of 32"));
  expectRightUnderAllPlans(text, {{{"C", 2}}}, 1e-4);
}

TEST_F(Plans, IntegerProductIsExact) {
  std::string text =
      "nautilus.spec @t(x: i8[M, K], w: ui8[2, K]) dynamic(M = 4096, K = 4096) {\n"
      "example x[m, k] = x[m, k] mod 2 - 128\n example w[n, k] = 255 - w[n, k] mod 2\n"
      "y[m, n] = sum[k](x[m, k] * w[n, k])\n z[m, n] = sum[k]((x[m, k] + 1) * (w[n, k] - 1))\n return y, z }";
  EXPECT_EQ(operandTypes(text), "f16 f16 f16 f16 ");
  expectRightUnderAllPlans(text, {{{"M", 2}, {"K", 1500}}}, 0);
}

TEST_F(Plans, GroupsOfARowShareAKernel) {
  std::string text = "nautilus.spec @t(x: f32[M, 48]) dynamic(M = 65536) {\n s[m, g < 3] = max[c < "
                     "16](abs(x[m, g * 16 + c]))\n"
                     "y[m, n] = x[m, n] / s[m, n floordiv 16]\n return y, s }";
  Fused fused = fuse(text);
  ASSERT_EQ(fused.kernels.size(), 1u);
  EXPECT_EQ(fused.kernels[0].stores.back().serial, fused.kernels[0].loops[0].indices);
  expectRightUnderAllPlans(text, {{{"M", 3}}}, 1e-6);
}

TEST_F(Plans, LongChainsStaySmall) {
  for (const char *step : {"a{0}[n] * 0.5 + sin(a{0}[n])", "(a{0}[n - 1] + a{0}[n + 1]) / 2",
                           "a{0}[n] * a{0}[n] / (1 + abs(a{0}[n]))", "a{0}[n] - mean[j](a{0}[j]) / 9"}) {
    SCOPED_TRACE(step);
    std::string text = "nautilus.spec @t(a0: f64[N]) dynamic(N = 4096) {\n";
    for (int n = 0; n < 200; ++n)
      text += llvm::formatv("a{0}[n < N] = {1}\n", n + 1, llvm::formatv(step, n));
    Fused fused = fuse(text + "return a200 }");
    size_t nodes = 0;
    for (const Kernel &kernel : fused.kernels)
      kernel.forEachExpr([&](Expr expr) { forEachNode(expr, [&](Expr) { ++nodes; }); });
    EXPECT_LT(nodes, 40000u);
    expectRight(fused, {{"N", 20}}, 1e-9);
  }
}

TEST_F(Plans, RowStatisticsAreNotRepeatedForEachTileOfAProduct) {
  for (int depth : {16, 4096}) {
    Fused fused =
        fuse("nautilus.spec @t(x: f16[M, K], w: f16[N, K]) dynamic(M = 8192, N = 4096, K = " +
             std::to_string(depth) + ") {\n y[m, n] = softmax[n](sum[k](x[m, k] * w[n, k]))\n return y }");
    EXPECT_EQ(fused.kernels.size(), 2u);
    // A shallow product is computed twice, and a deep one stored.
    EXPECT_EQ(fused.workspaceBytes() > 1 << 20, depth > 16);
  }
}

TEST_F(Plans, ComparedProductIsComputedOnce) {
  Fused fused =
      fuse("nautilus.spec @t(x: f32[M, 4]) dynamic(M = 4096) {\n s[i, j] = sum[k](x[i, k] * x[j, k])\n"
           "y[i, j] = s[i, j] == max[n](s[i, n])\n return y }");
  EXPECT_TRUE(said("'s' is stored"));
  expectRight(fused, {{"M", 9}}, 0);
}

TEST_F(Plans, ExplainsWhatIsStored) {
  fuse("nautilus.spec @t(q: f32[S, 8]) dynamic(S = 4096) {\n s[i, j] = sum[d](q[i, d] * q[j, d])\n"
       "y[i] = max[j](max[n](s[i, n] * s[n, j]))\n return y }");
  EXPECT_TRUE(said("'s' is stored, and not fused into 'y': its reductions would be nested three deep"));
  EXPECT_TRUE(said("warning: 's' reaches memory, and at 64 MiB"));
}

TEST_F(Plans, IllegalSchedulesAreRefused) {
  std::string text = "nautilus.spec @t(x: f32[M, N]) dynamic(M = 64, N = 64) {\n a[i] = argmax[j](x[i, j])\n "
                     "y = sum[i](a[i])\n return y }";
  for (auto [fusion, error] : std::initializer_list<std::pair<const char *, const char *>>{
           {R"(stored = [["a"]])", "does not store the result 'y'"},
           {R"(stored = [["b"], ["y"]])", "'b', which is no definition"},
           {R"(stored = [["a"], ["y", "a"]])", "stores 'a' twice"},
           {R"(stored = [["y"], ["a"]])", "reads 'a' before it is stored"},
           {R"(stored = [["y"]])", "the argmax 'a' inside a reduction"},
           {R"(stored = ["y"])", "where a kernel's list of names belongs"},
           {R"(passes = ["x"])", "names no loop's reduction"},
           {R"(splits = {x = [2]})", "which is no kernel"},
           {R"(splits = {y = [2, 2]})", "give a list of 1"},
           {R"(splits = {y = [0]})", "a number from 1 to"}})
    EXPECT_NE(errorOf(text, fusion).find(error), std::string::npos) << fusion << "\n" << messages;
  EXPECT_EQ(errorOf(text, R"(stored = [["a"], ["y"]], splits = {a = [2]})"), "");
}

} // namespace
} // namespace nautilus::fusion
