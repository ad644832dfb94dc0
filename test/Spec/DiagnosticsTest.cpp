// Each rule has twins, written as one text in which `wrong`right` marks the place where they differ.
#include "Fixture.h"

using namespace mlir;
using namespace nautilus;

namespace {

class Diagnostics : public SpecTest {
protected:
  void file(StringRef twins, StringRef message) {
    SCOPED_TRACE(twins.take_front(300).str());
    SmallVector<StringRef> parts;
    twins.split(parts, '`');
    ASSERT_EQ(parts.size(), 4u);
    EXPECT_FALSE(parse((parts[0] + parts[1] + parts[3]).str()));
    EXPECT_TRUE(said(message));
    EXPECT_TRUE(!messages.empty() && llvm::isDigit(messages[0])) << "no location";
    EXPECT_TRUE(parse((parts[0] + parts[2] + parts[3]).str()));
    EXPECT_EQ(messages, "");
  }

  void lines(const std::string &twins, StringRef message) { file(around(twins), message); }
  void header(const std::string &twins, StringRef message) {
    file("nautilus.spec " + twins + " { y = 1 return y }", message);
  }
};

std::string repeat(StringRef pattern, unsigned count) {
  std::string text;
  for (unsigned i = 0; i < count; ++i)
    for (char c : pattern)
      text += c == '$' ? std::to_string(i) : std::string(1, c);
  return text;
}

TEST_F(Diagnostics, UpdatesRecurrencesAndSegments) {
  lines("y[i] = x[i] update[i] `x`y`[ids[i]] = 1", "writes to the parameter 'x', which makes it a result");
  lines("y[i] = x[i] update[i] y[`0`i`] = x[i]", "every point of 'i' would write the same element of 'y'");
  lines("``recur[t] `y[t] = y[t - 1] + x[t]", "any other recurrence starts with 'recur[t]'");
  lines("recur[t] y[t] = y[t `+`-` 1] + x[t]", "reads only earlier steps, such as 't - 1', and not 't + 1'");
  lines("recur[`u`t`] y[t] = y[t - 1] + x[t]", "'u' is not an index of 'y'");
  lines("recur[m] y[m, n] = a[m, n] + `argmax`max`[k < N](y[m - 1, k])", "inside its own argmax or argmin");
  lines("y[b < 3] = sum[j in `x`ids`[b]](x[j])", "offsets are a tensor of integers, and 'x' is not");
  lines("y[j` in ids[0]``] = x[j]", "only a reduction or a scan runs over a segment");
  lines("y[b < 3] = sum[j in ids[`j`b`]](x[j])", "a segment cannot depend on the indices that run over it");
}

TEST_F(Diagnostics, TheNewerWordsAreNotReserved) {
  EXPECT_TRUE(parse(around("update[in] = x[in] recur[t] = update[t] segment = 2 y[i] = recur[i] * segment")))
      << messages;
}

TEST_F(Diagnostics, OtherLanguagesOperators) {
  lines("y[i] = `x[i] != 1`not (x[i] == 1)`", "2:13: '!=' is not in the language; write 'not (a == b)'");
  lines("y[i] = x[i] `^`**` 2", "2:13: '^' is not in the language; write '**'");
  lines("y[i] = ids[i] `%`mod` 2", "write 'mod'");
  lines("y[i] = `%x`x`[i]", "names take no '%'");
  lines("y[i < N] = i > 0 `&&`and` i < 2", "write 'and'");
  lines("y[i < N] = i > 0 `||`or` i < 2", "write 'or'");
  lines("y[i < N] = `!`not `(i > 0)", "write 'not'");
  lines("y = `.5`0.5`", "write '0.5'");
  lines("y = 1`;``", "a line needs no terminator");
  lines("y = `scale > 0 ? 1 : 2`where(scale > 0, 1, 2)`", "write 'where(condition, a, b)'");
  lines("y = `1 if scale > 0 else 2`where(scale > 0, 1, 2)`", "write 'where(condition, a, b)'");
  lines("y = 1 `#`//` one", "start a comment with '//'");
  lines("y[m] `+=`=` sum[n](a[m, n])", "each name is defined once");
  lines("y = 1.0`f``", "'1.0f' is not a number");
  lines("y = 2`` * `N", "'*' for a product");
  lines("y[i] = `np.exp`exp`(x[i])", "call a function as 'exp(x)'");
  lines("y[m, n] = a[m`][`, `n]", "subscripts share one pair of brackets");
  lines("y[i] = where(ids[i] `=`==` 1, 1, 0)", "is '==' meant?");
  lines("y = 3 `\u2212`-` 1", "write '-'");
  lines("y = 3`\u00a0` `- 1", "no-break space");
  lines("y = `\u03c0`3.14`", "'\u03c0' may appear only in a comment");
  lines("y = `\xff`1`", "the byte 0xFF");
  lines("y[i] = `pow(x[i], 2)`x[i] ** 2`", "write 'a ** b'");
}

TEST_F(Diagnostics, CommentMeantAsDivision) {
  lines("y[i < N] = x[i `//`floordiv` 2]", "2:16: '//' starts a comment; write 'floordiv'");
  lines("y[i < N `//`floordiv` 2] = x[i]", "write 'floordiv'");
  header("@t(x: f32[N `//`floordiv` 2])\n", "write 'floordiv'");
  for (std::string divisor : {"2", "N", "(N + 1)", "ids[i] + 1"}) {
    EXPECT_TRUE(parse(around("y[i] = ids[i] // " + divisor)));
    EXPECT_TRUE(said("2:15: '//' starts a comment; write 'floordiv'"));
  }
  for (std::string remark : {"[M, N]", "(M, N)", "(1)", "2 passes", "x is read once", ""}) {
    EXPECT_TRUE(parse(around("y[i] = ids[i] // " + remark)));
    EXPECT_EQ(messages, "");
  }
}

TEST_F(Diagnostics, Syntax) {
  lines("y = (1 + 2``)`", "3:3: expected ')', found 'return'");
  lines("y = 1 + ``2`", "expected a value, found the reserved word 'return'");
  lines("y = 1 + `not N`(not N)`", "'not' binds more loosely");
  lines("`mod`modulus` = 1 y = 2", "the reserved word 'mod'");
  lines("y[i` + 1``] = x[i]", "an index is declared by its name alone");
  lines("y = `9223372036854775808`9223372036854775807`", "does not fit in 64 bits");
  lines("y = `1e999`1e-999`", "too large for f64");
  file("nautilus.spec @t() { y = 1 ``return y` }", "a spec ends with 'return'");
  file("nautilus.spec @t() { y = 1 return y` + 1`` }", "'return' takes names alone");
  file("nautilus.spec @t() { y = 1 return y ``}`", "expected '}', but the file ends");
  header("``@`t()", "the spec's name after an '@'");
  header("@t(x: `float16`f16`[4])", "'float16' is not a type; write one of f16, bf16");
  header("@t() `statc`static`(N = 1)", "expected 'static', 'dynamic' or '{'");
  header("@t() static(N = `-1`0`)", "a whole number from 0 up");
  header("@t() dynamic(N`` = 1`)", "the size's typical value");
}

TEST_F(Diagnostics, Names) {
  lines("y = `scael`scale`", "2:5: 'scael' is not defined; did you mean 'scale'?");
  lines("y[i] = `idz`ids`[i]", "did you mean 'ids'?");
  lines("y = `n`N`", "did you mean 'N'?");
  lines("y[i] = x[i] + `j`i`", "declare an index on the left of '='");
  lines("y[i] = `sqtr`sqrt`(x[i])", "did you mean 'sqrt'?");
  lines("y[i] = `sofmax`softmax`[i](x[i])", "did you mean 'softmax'?");
  lines("y = `t`1`\nt = 2", "'t' is used before its definition\n3:1: move this line up");
  lines("y[i < N] = `y`x`[i - 1]", "is read in its own definition");
  lines("y = 1\n`y`z` = 2", "3:1: 'y' is already a tensor; choose another name\n2:1: it is declared here");
  lines("`N`K` = 1 y = 2", "'N' is already a size");
  lines("y[`M`m` < 2] = 1", "'M' is already a size");
  lines("y[`x`z` < 2] = 1", "'x' is already a tensor");
  lines("y[i < 2, `i`j` < 2] = 1", "'i' is already an index");
  lines("y[i] = x[i] + sum[`i`j` < 2](1)", "'i' is already an index");
  lines("y = sum[i](x[i]) + `i`1`", "'i' is not defined");
  lines("`z`y` = 1", "3:10: 'y' is not defined");
  header("@t(x: f32, `x`z`: f32)", "'x' is already a tensor");
  header("@t() static(N = 1) dynamic(`N`M` = 2)", "'N' is already a size");
  file("nautilus.spec @t(x: f32) { y = x return `x`y` }", "'x' is not a definition");
  file("nautilus.spec @t() { y = 1 return y`, y`` }", "'y' is returned twice");
}

TEST_F(Diagnostics, Ranges) {
  lines("y[i`` < N`] = x[i + 1]", "2:3: index 'i' has no range");
  lines("y[m] = sum[n](a[m, n] * a[`n, m`m, n`])",
        "2:30: index 'm' runs over M in 'a' but over N in 'a'\n2:17: 'a' is [M, N]");
  file("nautilus.spec @t(p: f32[A], q: f32[`B`A`]) static(A = 2, B = 2) { y[i] = p[i] + q[i] return y }",
       "runs over A in 'p' but over B in 'q'");
  file("nautilus.spec @t(p: f32[2 * (A + B)], q: f32[B * 2 + A `-`+` A]) { y[i] = p[i] + q[i] return y }",
       "runs over");
  lines("y[i < N `/`floordiv` 2] = 1", "divide with 'floordiv'");
  lines("y[i < N, j < `i`N`] = 1", "to end a range early, mask with 'where'");
  lines("y[i < N] = sum[j < `i`N`](1)", "to end a range early, mask with 'where'");
  lines("y = sum[j < `ids[0]`K`](1)", "integer arithmetic on sizes alone");
  header("@t(x: f32[`2.0`2`])", "integer arithmetic on sizes alone");
}

TEST_F(Diagnostics, ReadsAndCalls) {
  lines("y[m] = a[m``, 0`]", "'a' is [M, N] and takes 2 subscripts, not 1");
  lines("y = x``[0]`", "takes 1 subscript, not 0");
  lines("y = scale`[0]``", "'scale' is a scalar");
  lines("y = N`[0]``", "'N' is a size and takes no subscripts");
  lines("y[i < N] = x[i `/`floordiv` 2]", "'i / 2' is a real; divide with 'floordiv'");
  lines("y[i] = x[`x[i]`i64(x[i])`]", "convert it with 'i64(...)'");
  lines("y[i] = x`(i)`[i]`", "its subscripts go in square brackets");
  lines("y = exp`[1]`(1)`", "a function takes its argument in parentheses");
  lines("y = exp(1`, 2``)", "'exp' takes 1 argument, not 2");
  lines("y = f16(``1`)", "'f16' takes 1 argument, not 0");
  lines("y = where(N > 1, 2``, 3`)", "'where' takes 3 arguments, not 2");
  lines("y = max``[i < 2]`(x[0])", "to reduce, name the index");
}

TEST_F(Diagnostics, Reductions) {
  lines("y = `sum(x[0])`sum[i](x[i])`", "'sum' needs the index that it runs over");
  lines("y = sum[i](x[i]`, 1``)", "'sum' takes 1 argument, not 2");
  lines("y = sum[``i < 2`](1)", "'sum' takes an index, not 0");
  lines("y = `argmax`max`[m, n](a[m, n])", "'argmax' takes one index, not 2");
  lines("y[m, n] = softmax[`m, n`n`](a[m, n])", "'softmax' takes one index, not 2");
  lines("y``[i]` = cumsum[i](x[i])", "runs along an index that is already in scope");
  lines("y[i] = cumsum[i` < 2``](x[i])", "runs along an index that is already in scope");
  lines("mean[i] = x[i] y[i] = mean[i] + `mean[j]`mean[j](mean[j])`", "'j' is not defined");
}

TEST_F(Diagnostics, ExampleLines) {
  lines("example `scal`scale` = 1 y = 2", "sets a parameter, and 'scal' is none; did you mean 'scale'?");
  lines("y = 2 example `y`scale` = 1", "sets a parameter");
  lines("y = 2 example scale = `y`x[0]`", "reads only parameters");
  lines("example a[m``, n`] = 1 y = 2", "takes 2 subscripts, not 1");
  lines("example x[i < `2`N`] = 1 y = 2", "leave the bound out");
}

TEST_F(Diagnostics, Limits) {
  auto nest = [](StringRef open, StringRef close, unsigned count) {
    return repeat(open, count) + "N" + repeat(close, count);
  };
  using Pair = std::pair<StringRef, StringRef>;
  for (auto [open, close] :
       {Pair{"(", ")"}, {"-", ""}, {"not ", ""}, {"2 ** ", ""}, {"abs(", ")"}, {"ids[", "]"}})
    lines("y = `" + nest(open, close, 100000) + "`" + nest(open, close, kMostNesting) + "`",
          "nests more than 200 deep");
  for (StringRef link : {"1 + ", "1 < ", "N and "})
    lines("y = `" + nest(link, "", 100000) + "`" + nest(link, "", kMostDepth - 3) + "`",
          "more than 1000 operations deep");
  lines("y[i < N] = `" + nest("softmax[i](", ")", 30) + "`" + nest("softmax[i](", ")", 4) + "`",
        "with its shorthand written out");
  lines("y[" + repeat("i$ < 1, ", kMostRank) + "`j < 1``] = 1", "'y' has 17 dimensions; the most is 16");
  header("@t(x: f32[" + repeat("1, ", kMostRank) + "`1``])", "the most is 16");
  lines("y = sum[" + repeat("i$ < 1, ", kMostIndicesInScope) + "`j < 1``](1)", "at most 32 indices");
  header("@t(" + repeat("p$: f32, ", kMostParameters) + "`q: f32``)", "at most 1024 parameters");
  lines(repeat("t$ = 1\n", kMostDefinitions - 1) + "y = 1 `z = 1``", "at most 10000 definitions");
}

TEST_F(Diagnostics, AroundTheSpecs) {
  std::string spec = "nautilus.spec @t() { y = 1 return y }\n";
  file("// nothing\n``" + spec + "`", "this file has no 'nautilus.spec'");
  file("`nautilus.spce`nautilus.spec` @t() { y = 1 return y }",
       "1:1: expected 'nautilus.spec', found 'nautilus.spce'; did you");
  file("`#`//` title\n" + spec, "a comment starts with '//'");
  file(spec + "`}``", "2:1: expected 'nautilus.spec'; this '}' closes nothing");
  file("module {" + spec + "``}`", "expected");
  file("`" + repeat("module {", 100000) + "``" + spec, "expected 'nautilus.spec', found 'module'");
  file(spec + "nautilus.spec @`t`u`() { y = 2 return y }", "2:1: redefinition of symbol named 't'");
  file(std::string("`\x93NUMPY\1\0``", 11) + spec, "this is not a text file");
}

} // namespace
