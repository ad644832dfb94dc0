// A spec that a program builds meets only the verifier. Each test spoils a valid one in one way.
#include "Fixture.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace nautilus;

namespace {

class Verifier : public SpecTest {
protected:
  OwningOpRef<ModuleOp> build(StringRef from, StringRef to) {
    std::string text = R"(
      #i = #nautilus.expr<index(i, N)>
      #x = #nautilus.expr<tensor(x: f32[N])>
      #y = #nautilus.expr<tensor(y: f32[N])>
      "nautilus.spec"() <{sym_name = "t", parameters = [#x], outputs = [#y], static_sizes = {N = 4}, dynamic_sizes = {}}> ({
        nautilus.define #y [#i] = #nautilus.expr<#x[#i] + 1>
      }) : () -> ())";
    text.replace(text.find(from), from.size(), to);
    messages.clear();
    return parseSourceString<ModuleOp>(text, &context);
  }

  void refuses(StringRef from, StringRef to, StringRef message) {
    EXPECT_FALSE(build(from, to)) << to.str();
    EXPECT_TRUE(said(message));
  }
};

TEST_F(Verifier, AcceptsTheValidTwin) { EXPECT_TRUE(build("", "")) << messages; }

TEST_F(Verifier, Interface) {
  refuses("{N = 4}", "{}", "the size 'N' is not declared");
  refuses("{N = 4}", "{N = -1}", "needs an i64 from 0 up");
  refuses("dynamic_sizes = {}", "dynamic_sizes = {M}", "needs an i64 from 0 up");
  refuses("dynamic_sizes = {}", "dynamic_sizes = {N = 1}", "'N' is declared twice");
  refuses("[#x]", "[#x, #i]", "'i' is not a tensor");
  refuses("tensor(x:", "tensor(\"x.0\":", "'x.0' cannot be a name");
  refuses("x: f32[N]", "x: f32[N / 2]", "is not integer arithmetic on sizes");
  refuses("[#y]", "[]", "at least one definition");
  refuses("[#y]", "[#x]", "is not a definition");
  refuses("[#y]", "[#y, #y]", "returned twice");
}

TEST_F(Verifier, Lines) {
  refuses("y: f32[N]", "y: f32[4]", "is not the bounds of its indices");
  refuses("y: f32", "y: f16", "'y' is f16, but its value is f32");
  refuses("[#i] =", "[#i, #i] =", "is not an index with a name of its own");
  refuses("define #y", "define example #y", "an example line sets a parameter");
  refuses("nautilus.define", "module {} nautilus.define", "only definitions");
}

TEST_F(Verifier, Expressions) {
  refuses("+ 1", "+ index(j, N)", "index 'j' is not in scope");
  refuses("+ 1", "+ #y[0]", "'y' is not defined here");
  refuses("+ 1", "+ #x", "is used without subscripts");
  refuses("+ 1", "+ #x[0.5]", "needs an integer subscript");
  refuses("+ 1", "+ state(m: real)", "'state' is not part of the language");
  refuses("+ 1", "+ where(1, 2, 3)", "'1' is not a condition");
  refuses("+ 1", "+ argmax[index(j, 1), index(k, 1)](1)", "the wrong number of indices");
  refuses("+ 1", "+ sum[index(j, #i)](1)", "is not integer arithmetic on sizes");
}

TEST_F(Verifier, WhatOnlyTheIrAllowsPrintsAsAValidSpec) {
  OwningOpRef<ModuleOp> module =
      build("+ 1", "+ sum[#i, index(x, 2)](#x[#i] * true) + cumsum[#i](#x[#i], #i - 1)");
  ASSERT_TRUE(module) << messages;
  std::string text = print(*module);
  EXPECT_NE(text.find("sum[i_, x_ < 2](x[i_] * (0 == 0)) + sum[i_](where(i_ <= i - 1, x[i_], 0))"),
            std::string::npos)
      << text;
  EXPECT_TRUE(parse(text)) << messages;
}

} // namespace
