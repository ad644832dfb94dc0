#include "Fixture.h"

#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

#include "mlir/IR/Builders.h"

#include <random>

namespace nautilus::fusion {
namespace {

class Simplify : public FusionTest {
protected:
  Expr number(int64_t value) { return Expr::integer(&context, value); }

  Expr n = Expr::size(&context, "N"), i = Expr::index("i", n * 4), j = Expr::index("j", number(4)),
       k = Expr::index("k", n);
};

TEST_F(Simplify, FoldsByRanges) {
  EXPECT_EQ(floorDiv(k * 4 + j, 4), k);
  EXPECT_EQ(modulo(k * 4 + j, 4), j);
  EXPECT_EQ(floorDiv(i, 4) * 4 + modulo(i, 4), i);
  EXPECT_EQ(floorDiv(floorDiv(i, 2), 3), floorDiv(i, 6));
  EXPECT_EQ(modulo(k, n), k);
  EXPECT_EQ(minimum(k + 1, n), k + 1);
  EXPECT_TRUE(isProvablyInside(floorDiv(i, 4), n));
  EXPECT_TRUE(isProvablyInside(k * 4 + j, n * 4));
  EXPECT_TRUE(isProvablyInside(n - k - 1, n));
  EXPECT_FALSE(isProvablyInside(floorDiv(i, 3), n));
  EXPECT_FALSE(isProvablyInside(modulo(j, n), n));
  EXPECT_FALSE(isProvablyNonNegative(k * 6364136223846793005));
}

TEST_F(Simplify, KeepsDomainsAndNaN) {
  Expr x = Expr::read(Expr::tensor(&context, "x", Element::F32, {}), {});
  EXPECT_TRUE((x * 0).is(Kind::Mul));
  EXPECT_TRUE((x - x).is(Kind::Sub));
  EXPECT_TRUE(equalTo(x, x).is(Kind::Equal));
  EXPECT_TRUE(negation(less(x, number(1))).is(Kind::Not));
  EXPECT_EQ((k * realLike(k, 1)).domain(), Domain::Real);
  EXPECT_EQ(where(less(j, number(4)), k, x).domain(), Domain::Real);
  EXPECT_EQ((less(k, j) + 0).domain(), Domain::Int);
}

TEST_F(Simplify, RandomIntegerExpressionsKeepTheirValues) {
  std::mt19937 random(1);
  auto draw = [&](auto &self, int depth) -> Expr {
    using enum Kind;
    if (!depth || random() % 4 == 0)
      return Exprs{i,
                   j,
                   k,
                   n,
                   number(4),
                   number(static_cast<int64_t>(random() % 12) - 3),
                   number(int64_t{1} << 62)}[random() % 7];
    Kind kind =
        std::array{Add, Add, Sub, Mul, FloorDiv, Mod, Min, Max, Less, LessEqual, Equal}[random() % 11];
    Expr left = self(self, depth - 1);
    return Expr::apply(kind, {left, self(self, depth - 1)});
  };
  mlir::Builder builder(&context);
  for (int round = 0; round < 4000; ++round) {
    Expr written = draw(draw, 4), folded = simplify(written);
    ASSERT_EQ(folded.domain(), written.domain()) << toString(written);
    for (int point = 0; point < 8; ++point) {
      int64_t size = 1 + static_cast<int64_t>(random() % 5);
      Exprs at = llvm::map_to_vector(llvm::ArrayRef({4 * size, int64_t{4}, size}), [&](int64_t bound) {
        return number(static_cast<int64_t>(random()) % bound);
      });
      auto sizes = builder.getDictionaryAttr(builder.getNamedAttr("N", builder.getI64IntegerAttr(size)));
      int64_t value = *evaluateSizes(substitute(written, {i, j, k}, at), sizes);
      ASSERT_EQ(*evaluateSizes(substitute(folded, {i, j, k}, at), sizes), value) << toString(written);
      ASSERT_TRUE((Interval{value, value}).within(rangeOf(written))) << toString(written);
    }
  }
}

} // namespace
} // namespace nautilus::fusion
