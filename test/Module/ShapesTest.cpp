#include "Sample.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/Shapes.h"

#include <gtest/gtest.h>

using namespace nautilus;
using Op = SizeExpr::Op;

TEST(SizeExpr, HasTheLanguagesArithmetic) {
  auto value = [](Op op, int64_t a, int64_t b) {
    return applied(op, {constant(a), constant(b)}).evaluate({});
  };
  EXPECT_EQ(value(Op::Sub, 2, 5), -3);
  EXPECT_EQ(value(Op::FloorDiv, -7, 2), -4);
  EXPECT_EQ(value(Op::Mod, -7, 2), 1);
  EXPECT_EQ(value(Op::Mod, 7, -2), -1);
  EXPECT_EQ(value(Op::FloorDiv, 7, 0), 0);
  EXPECT_EQ(value(Op::Mod, 7, 0), 0);
  EXPECT_EQ(value(Op::FloorDiv, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(value(Op::Add, INT64_MAX, 1), INT64_MIN);
  SizeExpr choice = applied(Op::Where, {applied(Op::Less, {size(0), size(1)}), constant(10), constant(20)});
  EXPECT_EQ(choice.evaluate(Shape{1, 2}), 10);
  EXPECT_EQ(choice.evaluate(Shape{2, 2}), 20);
}

TEST(Shapes, BindsPlainDimensionsAndChecksTheRest) {
  Module module = sampleModule();
  Shape sizes(2);
  auto bind = [&](const Shape &x, const Shape &scale) {
    const TensorView views[] = {{.shape = x}, {.shape = scale}};
    bindSizes(module, views, sizes);
  };
  bind({3, 5}, {6});
  EXPECT_EQ(sizes, (Shape{3, 5}));
  EXPECT_THROW(bind({3, 5}, {7}), InputError);
  EXPECT_THROW(bind({3}, {6}), InputError);
  EXPECT_THROW(bind({-3, 5}, {0}), InputError);
}

static bool admitsX(const Shape &shape, const Shape &strides, uintptr_t address = 0, uintptr_t result = 0) {
  Module module = sampleModule();
  const TensorView views[] = {{reinterpret_cast<void *>(address), shape, strides}};
  void *const results[] = {reinterpret_cast<void *>(result)};
  return admits(module, module.variants[0], shape, views, results);
}

TEST(Guard, AsksForAlignedRows) {
  EXPECT_TRUE(admitsX({4, 64}, {}));
  EXPECT_TRUE(admitsX({4, 60}, {72, 1}, 16));
  EXPECT_FALSE(admitsX({4, 60}, {}));
  EXPECT_FALSE(admitsX({4, 64}, {}, 2));
  EXPECT_FALSE(admitsX({4, 64}, {}, 0, 4));
  EXPECT_FALSE(admitsX({4, 64}, {128, 2}));
  // The rows of the temporary t are then misaligned.
  EXPECT_FALSE(admitsX({4, 62}, {64, 1}));
}

TEST(Guard, AsksForStridesThatABulkCopyTakes) {
  EXPECT_FALSE(admitsX({4, 64}, {0, 1}));
  EXPECT_FALSE(admitsX({4, 64}, {-64, 1}));
  EXPECT_FALSE(admitsX({4, 64}, {int64_t{1} << 39, 1}));
  EXPECT_FALSE(admitsX({4, 64}, {INT64_MIN + 64, 1}));
  EXPECT_TRUE(admitsX({4, 64}, {int64_t{1} << 32, 1}));
  for (int64_t free : {0, -3, 7})
    EXPECT_TRUE(admitsX({1, 64}, {free, 1}));
}

TEST(Guard, AsksForSizesInRange) {
  EXPECT_FALSE(admitsX({0, 64}, {}));
  EXPECT_TRUE(admitsX({1 << 29, 64}, {}));
  // The other input is twice as long.
  EXPECT_FALSE(admitsX({(1 << 29) + 1, 64}, {}));
}

TEST(Workspace, ASlotIsAsLargeAsItsLargestTemporary) {
  Variant variant = sampleModule().variants[0];
  Shape offsets;
  EXPECT_EQ(layOutWorkspace(variant, Shape{10, 10}, offsets), 512 + 256);
  EXPECT_EQ(offsets[1], 512);
  EXPECT_EQ(layOutWorkspace(variant, Shape{300, 0}, offsets), 512);
  EXPECT_THROW(layOutWorkspace(variant, Shape{int64_t{1} << 40, int64_t{1} << 40}, offsets), InputError);
}
