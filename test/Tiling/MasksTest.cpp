// The analysis of masks, against trying every point of small tiles.
#include "nautilus/Analysis/Masks.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Spec/Ops.h"

#include <gtest/gtest.h>

#include <random>

using namespace nautilus;

namespace {

class Masks : public testing::Test {
protected:
  Masks() {
    context.loadDialect<NautilusDialect>();
    size = Expr::size(&context, "N");
    i = Expr::index("i", size);
    j = Expr::index("j", size);
    rowTile = Expr::index("row tile", size);
    columnTile = Expr::index("column tile", size);
    narrow = Expr::tensor(&context, "narrow", Element::I32, size);
    wide = Expr::tensor(&context, "wide", Element::I64, size);
  }

  Expr integer(int64_t value) { return Expr::integer(&context, value); }
  int64_t below(int64_t bound) { return static_cast<int64_t>(random() % bound); }

  int64_t evaluate(Expr node) {
    if (node.isConstant())
      return *node.asInteger();
    if (node.is(Kind::Size) || node.is(Kind::Index))
      return values.at(node);
    if (node.is(Kind::Read)) {
      int64_t at = evaluate(node.subscripts()[0]);
      return at >= 0 && at < values[size] ? data[node.tensor()][at] : 0;
    }
    if (isReduction(node.kind())) {
      Expr result = identityOf(node.kind(), Domain::Int, &context), binder = node.binders()[0];
      for (int64_t point = 0; point < evaluate(binder.bound()); ++point) {
        values[binder] = point;
        result = fold(combinerOf(node.kind()), {result, integer(evaluate(node.body()))});
      }
      return *result.asInteger();
    }
    auto operands = llvm::map_to_vector(node.operands(), [&](Expr e) { return integer(evaluate(e)); });
    return *evaluateSizes(node.with(operands), {});
  }

  Expr randomInteger(int depth) {
    if (depth == 0 || below(4) == 0) {
      std::array leaves = {i,
                           i,
                           j,
                           j,
                           j,
                           size,
                           integer(below(21) - 10),
                           Expr::read(narrow, i),
                           Expr::read(wide, i),
                           Expr::read(wide, integer(0)),
                           Expr::read(narrow, j)};
      return leaves[below(leaves.size())];
    }
    using enum Kind;
    std::array kinds = {Add, Add, Sub, Sub, Mul, FloorDiv, Mod, Min, Max, Neg, Abs, Where};
    Kind kind = kinds[below(kinds.size())];
    Expr a = randomInteger(depth - 1), b = randomInteger(depth - 1);
    if (kind == Neg || kind == Abs)
      return Expr::apply(kind, a);
    if (kind == Where)
      return Expr::apply(kind, {randomCondition(0), a, b});
    bool scales = (kind == Mul || kind == FloorDiv || kind == Mod) && below(4);
    return Expr::apply(kind, {a, scales ? integer(below(9) - 2) : b});
  }

  Expr randomCondition(int depth) {
    using enum Kind;
    std::array kinds = {Less, LessEqual, Equal, And, Or, Not};
    Kind kind = kinds[below(depth ? 6 : 3)];
    if (kind == Not)
      return Expr::apply(kind, randomCondition(depth - 1));
    Expr a = kind >= And ? randomCondition(depth - 1) : randomInteger(depth);
    return Expr::apply(kind, {a, kind >= And ? randomCondition(depth - 1) : randomInteger(depth)});
  }

  void drawData(bool isExtreme) {
    int64_t length = values[size] = 1 + below(20);
    data[narrow] = data[wide] = std::vector<int64_t>(length);
    for (auto [small, large] : llvm::zip_equal(data.at(narrow), data.at(wide))) {
      small = isExtreme && below(3) == 0 ? below(2) ? INT32_MAX : INT32_MIN : below(30) - 5;
      large =
          isExtreme && below(3) == 0 ? below(2) ? INT64_MAX - below(9) : INT64_MIN + below(9) : below(30) - 5;
    }
  }

  IndexTile rows(int64_t extent) { return {i, rowTile * extent, extent, true}; }
  IndexTile columns(int64_t extent) { return {j, columnTile * extent, extent}; }

  /// The tiles of 128 by 128 that a loop over j visits, for each tile of rows.
  int64_t visitedTiles(Expr condition) {
    IndexRange range = liveRange(condition, j, rows(128));
    int64_t visited = 0, length = values[size];
    for (values[rowTile] = 0; values[rowTile] * 128 < length; ++values[rowTile]) {
      int64_t begin = std::max<int64_t>(0, evaluate(range.begin)),
              end = std::min(length, evaluate(range.end));
      visited += begin < end ? (end + 127) / 128 - begin / 128 : 0;
    }
    return visited;
  }

  mlir::MLIRContext context;
  std::mt19937_64 random{7};
  Expr size, i, j, rowTile, columnTile, narrow, wide;
  llvm::DenseMap<Expr, int64_t> values;
  llvm::DenseMap<Expr, std::vector<int64_t>> data;
};

TEST_F(Masks, NeverLoseAPoint) {
  int narrowed = 0, decided = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Expr condition = randomCondition(2);
    SCOPED_TRACE(toString(condition));
    int64_t height = 2 + below(4), width = 2 + below(4);
    IndexRange range = liveRange(condition, j, rows(height));
    std::array verdicts = {holdsThroughout(condition, false, {rows(height), columns(width)}),
                           holdsThroughout(condition, true, {rows(height), columns(width)})};
    drawData(trial % 2);
    int64_t length = values[size];
    int64_t top = (values[rowTile] = below(length) / height) * height;
    int64_t left = (values[columnTile] = below(length) / width) * width;
    int64_t begin = evaluate(range.begin), end = evaluate(range.end);
    std::array always = {evaluate(verdicts[0]), evaluate(verdicts[1])};
    narrowed += begin > 0 || end < length;
    decided += always[0] || always[1];
    for (int64_t row = top; row < std::min(top + height, length); ++row)
      for (int64_t column = 0; column < length; ++column) {
        values[i] = row;
        values[j] = column;
        bool holds = evaluate(condition);
        ASSERT_TRUE(!holds || (begin <= column && column < end));
        ASSERT_FALSE(always[!holds] && left <= column && column < left + width);
      }
  }
  // An analysis that knew nothing would pass the checks above.
  EXPECT_GT(narrowed, 500);
  EXPECT_GT(decided, 1000);
}

TEST_F(Masks, VisitOnlyTheTilesThatMatter) {
  values[size] = 4096;
  Expr causal = lessEqual(j, i);
  EXPECT_EQ(visitedTiles(causal), 32 * 33 / 2);
  EXPECT_EQ(visitedTiles(both(causal, less(i - j, integer(256)))), 32 * 3 - 3);
  EXPECT_EQ(visitedTiles(lessEqual(fold(Kind::Abs, i - j), integer(128))), 32 * 3 - 2);
  EXPECT_EQ(visitedTiles(either(causal, less(j, integer(512)))), 32 * 33 / 2 + 6);
  EXPECT_EQ(visitedTiles(equalTo(floorDiv(i, 512), floorDiv(j, 512))), 32 * 4);

  for (Expr starts : {narrow, wide}) {
    for (int64_t row = 0; row < 4096; ++row)
      data[starts].push_back(row - row % 1024);
    Expr documents = both(causal, lessEqual(Expr::read(starts, i), j));
    EXPECT_EQ(visitedTiles(documents), 4 * 8 * 9 / 2);
    data[starts][4000] = 0;
    EXPECT_EQ(visitedTiles(documents), 4 * 8 * 9 / 2 + 24);
  }
}

TEST_F(Masks, KnowWhatATailHolds) {
  Expr inside = Expr::apply(Kind::Less, {j, size}), infinity = Expr::real(&context, -INFINITY);
  Expr x = Expr::read(Expr::tensor(&context, "x", Element::F32, size), j);
  EXPECT_EQ(valueBeyond(x * x, inside), 0.0);
  EXPECT_EQ(valueBeyond(fold(Kind::Exp, x), inside), 1.0);
  EXPECT_EQ(valueBeyond(x, Expr::apply(Kind::Less, {j, size - 1})), std::nullopt);

  Expr maximum = Expr::state(&context, "m", Domain::Real), score = where(inside, x, infinity);
  Expr guarded = where(equalTo(maximum, infinity), realLike(x, 0), maximum);
  EXPECT_EQ(valueBeyond(fold(Kind::Exp, score - guarded), inside), 0.0);
  EXPECT_EQ(valueBeyond(fold(Kind::Exp, score - maximum), inside), std::nullopt);
  EXPECT_EQ(valueBeyond(x * maximum, inside), std::nullopt);
}

} // namespace
