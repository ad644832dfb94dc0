#include "Fixture.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"

#include <filesystem>
#include <random>

using namespace mlir;
using namespace nautilus;

namespace {

class RoundTrip : public SpecTest {
protected:
  void expectRoundTrip(StringRef text) {
    OwningOpRef<ModuleOp> module = parse(text);
    ASSERT_TRUE(module) << messages;
    EXPECT_EQ(meaningOf(print(*module)), print(*module, true));
    OwningOpRef<ModuleOp> generic = parseSourceString<ModuleOp>(print(*module, true), &context);
    ASSERT_TRUE(generic) << messages;
    EXPECT_EQ(print(*generic), print(*module));
  }

  /// Returns the length of the text.
  size_t expectRoundTrip(Expr expr) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
    module.get()->setAttr("test.value", expr);
    std::string text = print(*module);
    module = parseSourceString<ModuleOp>(text, &context);
    EXPECT_TRUE(module && module.get()->getAttr("test.value") == expr) << text << messages;
    return text.size();
  }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  }

  StringRef anyName() {
    return pick<StringRef>({"i", "x1", "a.b", "_t", "inf", "not", "true", "lt", "sum", "index", "f16", "1st",
                            "a b", "#\"<>", ""});
  }

  Expr anyIndex() { return Expr::index(anyName(), anyExpr(1)); }

  Expr anyExpr(int depth) {
    auto kind = static_cast<Kind>(random() % (static_cast<int>(depth > 0 ? Kind::Cumsum : Kind::Size) + 1));
    auto below = [&] { return anyExpr(depth - 1); };
    auto element = static_cast<Element>(random() % kElementNames.size());
    switch (kind) {
    case Kind::Bool:
      return Expr::boolean(&context, random() % 2);
    case Kind::Int:
      return Expr::integer(&context, pick<int64_t>({0, 7, -7, INT64_MIN, INT64_MAX}));
    case Kind::Real:
      return Expr::real(&context,
                        pick<double>({-0.0, 2, 1e22, -INFINITY, NAN, llvm::bit_cast<double>(random())}));
    case Kind::Size:
      return Expr::size(&context, anyName());
    case Kind::Index:
      return anyIndex();
    case Kind::Tensor:
      return Expr::read(Expr::tensor(&context, anyName(), element, {}), {});
    case Kind::Read:
      return Expr::read(Expr::tensor(&context, anyName(), element, {below(), below()}), {below(), below()});
    case Kind::State:
      return Expr::state(&context, anyName(), domainOf(element));
    case Kind::Previous:
      return Expr::previous(&context, anyName(), domainOf(element));
    case Kind::Cast:
      return Expr::cast(element, below());
    case Kind::Cumsum:
      return Expr::cumsum(anyIndex(), below(), below());
    case Kind::Fma:
    case Kind::Where:
      return Expr::apply(kind, {below(), below(), below()});
    default:
      if (isReduction(kind))
        return Expr::reduce(kind, {anyIndex(), anyIndex()}, below());
      bool isBinary = kind <= Kind::Max || (kind >= Kind::Less && kind <= Kind::Or);
      return isBinary ? Expr::apply(kind, {below(), below()}) : Expr::apply(kind, below());
    }
  }

  std::mt19937_64 random{1};
};

TEST_F(RoundTrip, SignsOfNumbers) { expectRoundTrip(around("y = -----0 + --1.5 - -(-2) * -(0.0)")); }

TEST_F(RoundTrip, EveryExample) {
  int count = 0;
  for (const auto &entry : std::filesystem::recursive_directory_iterator("../../examples")) {
    if (entry.path().extension() != ".mlir")
      continue;
    SCOPED_TRACE(entry.path());
    std::unique_ptr<llvm::MemoryBuffer> file = std::move(*llvm::MemoryBuffer::getFile(entry.path().string()));
    if (!file->getBuffer().contains("nautilus.spec"))
      continue;
    expectRoundTrip(file->getBuffer());
    ++count;
  }
  EXPECT_GT(count, 30);
}

TEST_F(RoundTrip, TheManualsExamples) {
  std::unique_ptr<llvm::MemoryBuffer> file =
      std::move(*llvm::MemoryBuffer::getFile("../../docs/language.md"));
  SmallVector<StringRef> blocks;
  file->getBuffer().split(blocks, "```mlir");
  ASSERT_GT(blocks.size(), 1u);
  for (StringRef block : llvm::drop_begin(blocks))
    expectRoundTrip(block.split("```").first);
}

TEST_F(RoundTrip, EveryConstruct) {
  expectRoundTrip(around(R"(
    example ids[i] = i32(ids[i] mod 3 > 0)
    p[i < K * 2 - 1, j] = -(2) - -2 ** -x[j] + (-2) ** 2 ** 3 - (1 - i) / (2 * scale) + 1e-300
    q[i] = not (ids[i] and x[i]) or (i < 2) == (i >= 1) or any[m](a[m, i]) and all[k < 2](k)
    r[i] = sigmoid(relu(silu(gelu(softplus(x[i]))))) + softmax[i](cumsum[i](x[i])) * logsumexp[m, n](a[m, n])
    s[i < M] = mean[k < N - 1](x[k]) + argmin[k](prod[m < 2](a[m, k])) + x[i] + a[i, 0]
    y = exact(f8E5M2(min(nan, -inf) + max[i](r[i])))
  )"));
}

TEST_F(RoundTrip, RandomAttributes) {
  for (int trial = 0; trial < 2000 && !HasFailure(); ++trial)
    expectRoundTrip(anyExpr(4));
}

TEST_F(RoundTrip, ASharedGraphPrintsInLinearSpace) {
  Expr expr = Expr::size(&context, "N");
  for (int i = 0; i < 300; ++i)
    expr = Expr::apply(Kind::Mul, {expr, Expr::apply(Kind::Neg, expr)});
  EXPECT_LT(expectRoundTrip(expr), 100000u);
  EXPECT_LT(toString(expr).size(), 10000u);
}

TEST_F(RoundTrip, MalformedAttributesAreRefused) {
  for (std::string text :
       {"1 +", "exp(1, 2)", "cast(1)", "sum[1](1)", "tensor(x: f32[1])[]", "tensor(x: f33)", "previous(1)",
        "state(m: f32)", "product[index(i, 1)](1)", "99999999999999999999"}) {
    messages.clear();
    EXPECT_FALSE(parseAttribute("#nautilus.expr<" + text + ">", &context)) << text;
    EXPECT_NE(messages, "");
  }
  EXPECT_FALSE(parseAttribute("#nautilus.expr<" + std::string(100000, '-') + "1>", &context));
}

} // namespace
