// Files as users really have them mean what the clean file does.
#include "Fixture.h"

using namespace mlir;
using namespace nautilus;

namespace {

class Files : public SpecTest {
protected:
  static std::string replaced(StringRef text, StringRef from, StringRef to) {
    SmallVector<StringRef> parts;
    text.split(parts, from);
    return llvm::join(parts, to);
  }

  void expectSame(const std::string &text, const std::string &expected) {
    ASSERT_TRUE(parse(expected)) << messages;
    EXPECT_EQ(meaningOf(text), meaningOf(expected)) << text;
  }

  const std::string clean = around("  // A comment.\n  y[i] = x[i] * 0.00001 + 100000.0");
};

TEST_F(Files, Encodings) {
  expectSame("\xEF\xBB\xBF" + clean, clean);
  expectSame(replaced(clean, "\n", "\r\n"), clean);
  expectSame(replaced(clean, "\n", "\r"), clean);
  expectSame(replaced(clean, " ", "\t"), clean);
  expectSame(StringRef(clean).rtrim().str(), clean);
  expectSame(replaced(clean, "A comment", "Σ über 行 } caf\xE9"), clean);
  std::string utf16 = "\xFF\xFE";
  for (char c : clean)
    utf16 += {c, '\0'};
  expectSame(utf16, clean);
}

TEST_F(Files, AByteOrderMarkTakesNoColumn) {
  EXPECT_FALSE(parse("\xEF\xBB\xBFnautilus.spec @t(x: real) { y = x return y }"));
  EXPECT_TRUE(said("1:21: 'real' is not a type"));
}

TEST_F(Files, Modules) {
  expectSame("module {\n" + clean + "}\n", clean);
  expectSame("builtin.module {\n" + clean + "} // end", clean);
  std::string other = replaced(clean, "@t", "@u");
  expectSame("module @first {" + clean + "}" + other, clean + other);
}

TEST_F(Files, Numbers) {
  for (StringRef spelling : {"1e-5", "1E-5", "1.e-5", "1.0e-05", "10e-6"})
    expectSame(replaced(clean, "0.00001", spelling), clean);
  for (StringRef spelling : {"1e5", "1e+5", "100000.", "0.1E6"})
    expectSame(replaced(clean, "100000.0", spelling), clean);
  expectSame(around("y = 007"), around("y = 7"));
}

TEST_F(Files, Spacing) {
  expectSame(around("y[i<N,]=-1<=i-1<N*-x[i]**2"),
             around("y [ i < N ] =\n-1 <= i - 1\nand i - 1 < N * (-(x [i] ** 2))"));
}

TEST_F(Files, ShorthandIsItsLonghand) {
  expectSame(around("y = mean[m, n](a[m, n])"), around("y = sum[m, n](a[m, n]) / (M * N)"));
  std::string shift = "where(max[j](x[j]) == -inf, 0, max[j](x[j]))";
  std::string terms = "sum[j](exp(x[j] - " + replaced(shift, "j", "k") + "))";
  // The language has no shadowing, so its longhand differs in one index's name.
  EXPECT_EQ(replaced(replaced(meaningOf(around("y = " + shift + " + log(" + terms + ")")),
                              "#k = #nautilus.expr<index(k, N)>\n", ""),
                     "#k", "#j"),
            meaningOf(around("y = logsumexp[j](x[j])")));
}

TEST_F(Files, NamesThatMeanSomethingToMlir) {
  EXPECT_TRUE(parse(
      "nautilus.spec @t(loc: f32[index], true: i1, i32: i32[f16]) {"
      "  sum[i1] = loc[i1]  if = true  module[max] = sum[k](sum[k]) + i32(i32[max])  return module, if }"))
      << messages;
}

TEST_F(Files, Types) {
  auto typeOf = [&](const std::string &parameter, const std::string &value) {
    auto module = parse("nautilus.spec @t(x: " + parameter + ") { y = " + value + " return y }");
    return nameOf(exprsOf(cast<SpecOp>(module->getBody()->front()).getOutputs())[0].element());
  };
  EXPECT_EQ(typeOf("f16", "x"), "f32");
  EXPECT_EQ(typeOf("f64", "1.0"), "f64");
  EXPECT_EQ(typeOf("i8", "abs(x) floordiv 2"), "i64");
  EXPECT_EQ(typeOf("i8", "x / 2"), "f32");
  EXPECT_EQ(typeOf("i8", "relu(x)"), "f32");
  EXPECT_EQ(typeOf("i1", "x"), "i1");
  EXPECT_EQ(typeOf("i1", "x + x"), "i64");
  EXPECT_EQ(typeOf("f32", "exact(bf16(x))"), "bf16");
  EXPECT_EQ(typeOf("f32", "-bf16(x)"), "f32");
}

} // namespace
