#include "nautilus/Module/Error.h"
#include "nautilus/Tensors/Compare.h"
#include "nautilus/Tensors/TensorFile.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

using namespace nautilus;
using llvm::APFloat;

TEST(HostTensor, EverySmallRealHasLlvmsValueAndEncodesBack) {
  for (auto [element, semantics] :
       {std::pair(Element::F16, &APFloat::IEEEhalf()), std::pair(Element::BF16, &APFloat::BFloat()),
        std::pair(Element::F8E4M3FN, &APFloat::Float8E4M3FN()),
        std::pair(Element::F8E5M2, &APFloat::Float8E5M2())}) {
    const unsigned width = 8 * bytesOf(element);
    HostTensor tensor = HostTensor::make(element, {});
    for (uint64_t bits = 0; bits >> width == 0; ++bits) {
      double value = APFloat(*semantics, llvm::APInt(width, bits)).convertToDouble();
      tensor.setReal(0, value);
      if (std::isnan(value)) {
        ASSERT_TRUE(std::isnan(decodeReal(bits, element)) && std::isnan(tensor.real(0))) << bits;
        continue;
      }
      ASSERT_EQ(decodeReal(bits, element), value) << bits;
      // An infinity saturates in the 8-bit types.
      if (width == 16 || std::isfinite(value))
        ASSERT_EQ(tensor.bytes, std::string(reinterpret_cast<const char *>(&bits), width / 8)) << bits;
    }
  }
}

TEST(TensorFile, RandomDamageIsRefusedOrReadWithinTheFile) {
  HostTensor a = HostTensor::make(Element::F16, {2, 3}), b = HostTensor::make(Element::I32, {4});
  const std::string_view alphabet = "0123456789,()[]{}'\" -:<>fiuT\\";
  std::mt19937 random(1);
  for (const std::string &whole : {writeNpy(a), writeSafetensors({{"a", &a}, {"b", &b}})}) {
    int read = 0, refused = 0;
    for (int round = 0; round < 10000; ++round) {
      std::string file = whole.substr(0, random() % 8 ? whole.size() : 1 + random() % whole.size());
      for (int changes = random() % 3; changes > 0; --changes)
        file[random() % file.size()] = random() % 4 ? alphabet[random() % alphabet.size()] : random();
      try {
        for (const StoredTensor &stored : readTensors(file)) {
          ASSERT_LE(stored.data.end(), file.data() + file.size());
          ASSERT_EQ(stored.convertTo(Element::F32).size() * stored.width, stored.data.size());
        }
        ++read;
      } catch (const InputError &) {
        ++refused;
      }
    }
    EXPECT_GT(read, 0);
    EXPECT_GT(refused, 0);
  }
}

static reference::Array reals(std::vector<double> values) {
  return {Element::F32, {static_cast<int64_t>(values.size())}, values};
}

static Comparison compared(std::vector<double> actual, std::vector<double> expected,
                           Tolerance tolerance = {0.1}) {
  return compare(HostTensor::from(reals(std::move(actual))), {"y", reals(std::move(expected))}, tolerance);
}

TEST(Compare, FindsTheWorstElement) {
  Comparison outcome = compared({1, 1.5, 3, 1}, {1, 1, 1, 1});
  EXPECT_FALSE(outcome.passed);
  EXPECT_EQ(outcome.mismatches, 2U);
  EXPECT_EQ(outcome.worst, 2U);
  EXPECT_EQ(outcome.worstError, 1);
  EXPECT_TRUE(compared({1, 1.5, 3, 1}, {1, 1, 1, 1}, {0.1, 0, 2}).passed);
  EXPECT_TRUE(compared({1, 1.5, 3, 1}, {1, 1, 1, 1}, {0.1, 2}).passed);
}

TEST(Compare, ASmallErrorEverywhereFails) {
  EXPECT_TRUE(compared({1.01, 1.01}, {1, 1}).passed);
  Comparison outcome = compared({1.05, 1.05}, {1, 1});
  EXPECT_FALSE(outcome.passed);
  EXPECT_EQ(outcome.mismatches, 0U);
}

TEST(Compare, NansAndInfinitiesMustBeTheSame) {
  EXPECT_TRUE(compared({NAN, INFINITY, 1}, {NAN, INFINITY, 1}).passed);
  for (auto [actual, expected] : {std::pair<double, double>(NAN, 1),
                                  {1, NAN},
                                  {INFINITY, 1},
                                  {1, INFINITY},
                                  {INFINITY, -INFINITY},
                                  {NAN, INFINITY},
                                  {INFINITY, NAN},
                                  {1e-9, 0}})
    EXPECT_FALSE(compared({actual}, {expected}).passed) << actual << " for " << expected;
  // These are what f32 makes of them.
  EXPECT_TRUE(compared({INFINITY, 0}, {1e100, 1e-100}).passed);
}

TEST(Compare, ANanInAMaskedTermMayShowOrNot) {
  reference::Result expected{"y", reals({NAN, NAN, NAN}), reals({1, 2, NAN})};
  auto passes = [&](std::vector<double> actual) {
    return compare(HostTensor::from(reals(std::move(actual))), expected, {0.1}).passed;
  };
  EXPECT_TRUE(passes({NAN, 2, NAN}));
  EXPECT_FALSE(passes({NAN, 5, NAN}));
  EXPECT_FALSE(passes({1, 2, 3}));
}

TEST(Compare, IntegersAreExact) {
  reference::Array large{Element::I64, {1}, {}, {INT64_MAX}}, next{Element::I64, {1}, {}, {INT64_MAX - 1}};
  EXPECT_TRUE(compare(HostTensor::from(large), {"y", large}, {}).passed);
  EXPECT_FALSE(compare(HostTensor::from(next), {"y", large}, {0.5}).passed);
}
