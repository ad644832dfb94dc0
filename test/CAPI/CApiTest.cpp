#include "Fixture.h"

#include <cmath>
#include <numeric>
#include <thread>

namespace {

constexpr std::string_view kRowSums =
    R"(nautilus.spec @sums(x: f32[M, N]) static(N = 3) dynamic(M = 100, R = 2) {
  y[m, r < R] = sum[n](x[m, n]) + r
  return y
})";

struct Matrix {
  Matrix(int64_t rows, int64_t columns) : values(rows * columns), shape{rows, columns} {
    std::iota(values.begin(), values.end(), 0.0f);
  }
  DLTensor tensor() { return {values.data(), kCpu, 2, nautilusTypeNamed("f32"), shape}; }

  std::vector<float> values;
  int64_t shape[2];
};

std::vector<float> run(NautilusCall *call, const DLTensor &input) {
  const NautilusTensorInfo *results = nullptr;
  EXPECT_OK(nautilusCallInfer(call, &input, 1, &results));
  Matrix y(results[0].shape[0], results[0].shape[1]);
  const DLTensor result = y.tensor();
  size_t bytes = 1;
  EXPECT_OK(nautilusCallBind(call, &input, 1, &result, 1, &bytes));
  EXPECT_OK(nautilusCallLaunch(call, nullptr, bytes, nullptr));
  return y.values;
}

TEST(CApi, DescribesAModule) {
  Module module = compile(parse(kRowSums));
  const NautilusSignature *signature = nautilusModuleSignature(module);
  EXPECT_STREQ(signature->name, "sums");
  ASSERT_EQ(std::tuple(signature->inputCount, signature->resultCount, signature->sizeCount),
            std::tuple(1u, 1u, 2u));
  EXPECT_EQ(std::vector(signature->inputs[0].shape, signature->inputs[0].shape + 2),
            (std::vector<int64_t>{-1, 3}));
  EXPECT_STREQ(signature->results[0].type, "f32");
  EXPECT_EQ(signature->sizes[0].value, 100);
}

TEST(CApi, WritesAnUpdatedParameterInPlace) {
  Module module = compile(parse("nautilus.spec @mark(x: f32[M, 2]) dynamic(M = 9) {"
                                "  update[n] x[1, n] = -x[0, n] - 1  return x }"));
  Call call = callOf(module);
  Matrix x(3, 2);
  const DLTensor input = x.tensor(), ignored{};
  size_t bytes = 0;
  EXPECT_OK(nautilusCallBind(call, &input, 1, &ignored, 1, &bytes));
  void *workspace = std::aligned_alloc(4096, bytes + 4096 - bytes % 4096);
  EXPECT_OK(nautilusCallLaunch(call, workspace, bytes, nullptr));
  std::free(workspace);
  EXPECT_EQ(x.values, (std::vector<float>{0, 1, -1, -2, 4, 5}));
}

TEST(CApi, RunsASavedModuleOnEveryLayoutAndTarget) {
  for (const char *target : {"cpu", "sm_90", "sm_80", "gfx942"}) {
    Module loaded;
    {
      Module compiled = compile(parse(kRowSums), target);
      const void *bytes = nullptr;
      size_t length = 0;
      EXPECT_OK(nautilusModuleSave(compiled, &bytes, &length));
      EXPECT_OK(nautilusModuleLoad(bytes, length, &loaded.raw));
    }
    Call call = callOf(loaded);
    Matrix x(2, 3), none(0, 3);
    EXPECT_EQ(run(call, x.tensor()), (std::vector<float>{3, 4, 12, 13}));
    EXPECT_TRUE(run(call, none.tensor()).empty());

    EXPECT_OK(nautilusCallSetSize(call, "R", 1));
    DLTensor view = x.tensor();
    int64_t transposed[] = {1, 2}, reversed[] = {-3, 0};
    view.strides = transposed;
    EXPECT_EQ(run(call, view), (std::vector<float>{6, 9}));
    view.strides = reversed;
    view.byte_offset = 4 * sizeof(float);
    EXPECT_EQ(run(call, view), (std::vector<float>{12, 3}));
  }
}

TEST(CApi, TakesStaticSizesFromInputs) {
  Matrix x(1, 5);
  const DLTensor input = x.tensor();
  const NautilusCompileOptions options{.structBytes = sizeof(options),
                                       .flags = NAUTILUS_COMPILE_NO_CACHE | NAUTILUS_COMPILE_LAZILY,
                                       .inputs = &input,
                                       .inputCount = 1};
  Module module;
  EXPECT_OK(nautilusCompile(parse(kRowSums), &options, &module.raw));
  EXPECT_EQ(run(callOf(module), input), (std::vector<float>{10, 11}));
}

TEST(CApi, ThreadsShareASpecAndAModule) {
  Spec spec = parse(kRowSums);
  Module shared = compile(spec);
  std::vector<std::jthread> threads;
  for (int n = 0; n < 4; ++n)
    threads.emplace_back([&] {
      Matrix x(1, 3);
      for (const Call &call : {callOf(shared), callOf(compile(spec))})
        EXPECT_EQ(run(call, x.tensor()), (std::vector<float>{3, 4}));
    });
}

TEST(CApi, ReportsMistakesAndPrintsNothing) {
  testing::internal::CaptureStderr();
  Spec spec;
  std::string_view wrong = "nautilus.spec @t(x: f32[4]) {\n  y[i] = z[i]\n  return y\n}";
  EXPECT_FAILS(nautilusSpecParse(wrong.data(), wrong.size(), "t.mlir", nullptr, &spec.raw),
               NAUTILUS_INVALID_SPEC, "t.mlir:2:10: error");
  EXPECT_FAILS(nautilusSpecParse(kRowSums.data(), kRowSums.size(), nullptr, "other", &spec.raw),
               NAUTILUS_INVALID_INPUT, "choose an entry from sums");
  Module none, module = compile(parse(kRowSums));
  EXPECT_FAILS(nautilusCompile(nullptr, nullptr, &none.raw), NAUTILUS_INVALID_INPUT, "'spec' is null");
  NautilusCompileOptions options{.target = "sm_1"};
  EXPECT_FAILS(nautilusCompile(parse(kRowSums), &options, &none.raw), NAUTILUS_INVALID_INPUT, "structBytes");
  options.structBytes = sizeof(options);
  EXPECT_FAILS(nautilusCompile(parse(kRowSums), &options, &none.raw), NAUTILUS_INVALID_INPUT,
               "no target 'sm_1'");
  Executable executable;
  EXPECT_FAILS(nautilusExecutableCreate(module, {kDLCUDA, 0}, 0, &executable.raw), NAUTILUS_INVALID_INPUT,
               "cuda:0 cannot run");

  Call call = callOf(module);
  Matrix x(2, 3), y(2, 2), wide(2, 4);
  size_t bytes = 0;
  auto bind = [&](DLTensor input, DLTensor result) {
    return nautilusCallBind(call, &input, 1, &result, 1, &bytes);
  };
  EXPECT_OK(bind(x.tensor(), y.tensor()));
  EXPECT_FAILS(bind(wide.tensor(), y.tensor()), NAUTILUS_INVALID_INPUT, "call for [2, 3]");
  EXPECT_FAILS(nautilusCallLaunch(call, nullptr, 0, nullptr), NAUTILUS_INVALID_INPUT, "must be bound");
  EXPECT_FAILS(bind(x.tensor(), wide.tensor()), NAUTILUS_INVALID_INPUT, "call for [2, 2]");
  DLTensor halves = x.tensor(), empty = x.tensor(), columns = y.tensor();
  int64_t strides[] = {1, 2};
  halves.dtype = nautilusTypeNamed("f16"), empty.data = nullptr, columns.strides = strides;
  EXPECT_FAILS(bind(halves, y.tensor()), NAUTILUS_INVALID_INPUT, "'x' is f16; convert it to f32");
  EXPECT_FAILS(bind(empty, y.tensor()), NAUTILUS_INVALID_INPUT, "has no memory");
  EXPECT_FAILS(bind(x.tensor(), columns), NAUTILUS_INVALID_INPUT, "dense and row-major");
  EXPECT_FAILS(nautilusCallSetSize(call, "N", 1), NAUTILUS_INVALID_INPUT, "no dynamic size 'N'");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(CApi, RefusesADamagedOrLaterModule) {
  Module module = compile(parse(kRowSums)), loaded;
  const void *data = nullptr;
  size_t length = 0;
  EXPECT_OK(nautilusModuleSave(module, &data, &length));
  std::string damaged(static_cast<const char *>(data), length), later = damaged;
  damaged[length / 2] ^= 1;
  later[8] = 99;
  EXPECT_FAILS(nautilusModuleLoad(damaged.data(), length, &loaded.raw), NAUTILUS_INVALID_INPUT, "damaged");
  EXPECT_FAILS(nautilusModuleLoad(later.data(), length, &loaded.raw), NAUTILUS_INVALID_INPUT, "version 99");
  EXPECT_FAILS(nautilusModuleLoadFile("absent.module", &loaded.raw), NAUTILUS_INVALID_INPUT,
               "'absent.module': No such file");
  EXPECT_FAILS(nautilusModuleSaveFile(module, "absent/a.module"), NAUTILUS_INVALID_INPUT, "cannot write");
}

class Builder : public testing::Test {
protected:
  using Values = std::vector<NautilusValue>;
  void SetUp() override { EXPECT_OK(nautilusBuilderCreate("built", &builder.raw)); }
  NautilusValue apply(const char *function, Values x) {
    return nautilusBuildApply(builder, function, x.data(), x.size());
  }

  Owner<NautilusBuilder, nautilusBuilderRelease> builder;
  Spec spec;
};

TEST_F(Builder, BuildsASpec) {
  const NautilusValue shape[] = {nautilusBuildDynamicSize(builder, "M", 64),
                                 nautilusBuildStaticSize(builder, "N", 2)};
  const NautilusValue at[] = {nautilusBuildIndex(builder, "m", shape[0]),
                              nautilusBuildIndex(builder, "n", shape[1])};
  NautilusValue x = nautilusBuildRead(builder, nautilusBuildParameter(builder, "x", "f32", shape, 2), at, 2);
  NautilusValue total =
      nautilusBuildDefine(builder, "total", at, 1, nautilusBuildReduce(builder, "sum", at + 1, 1, x));
  NautilusValue share = nautilusBuildReduce(builder, "softmax", at + 1, 1,
                                            apply("*", {x, nautilusBuildReal(builder, -std::log(3))}));
  NautilusValue scale =
      apply("-", {nautilusBuildRead(builder, total, at, 1), nautilusBuildInteger(builder, -3)});
  NautilusValue y = nautilusBuildDefine(builder, "y", at, 2, apply("round", {apply("*", {share, scale})}));
  EXPECT_OK(nautilusBuilderFinish(builder, &y, 1, &spec.raw));
  EXPECT_EQ(run(callOf(compile(spec)), Matrix(2, 2).tensor()), (std::vector<float>{3, 1, 6, 2}));
}

TEST_F(Builder, KeepsItsFirstMistake) {
  NautilusValue size = nautilusBuildStaticSize(builder, "N = 1) {", 2);
  NautilusValue y = nautilusBuildDefine(builder, "y", nullptr, 0, apply("exp", {size}));
  EXPECT_FAILS(nautilusBuilderFinish(builder, &y, 1, &spec.raw), NAUTILUS_INVALID_INPUT,
               "'N = 1) {' is no name");
}

TEST_F(Builder, RefusesTextThatDoublesAtEachStep) {
  NautilusValue value = nautilusBuildReal(builder, 1);
  for (int step = 0; step < 100; ++step)
    value = apply("+", {value, value});
  EXPECT_FAILS(nautilusBuilderFinish(builder, &value, 1, &spec.raw), NAUTILUS_INVALID_INPUT,
               "define the parts");
}

} // namespace
