// Random chains of dependent reductions, of the kinds that the algebra rewrites, in f64.
#include "Fixture.h"

#include <random>

namespace nautilus::fusion {
namespace {

class Generator {
public:
  explicit Generator(unsigned seed) : random(seed) {}

  std::string spec() {
    std::string text = "nautilus.spec @t(x: f64[M, N], z: f64[M, N], v: f64[N, 2], q: f64[M, 2], keep: i1[M, "
                       "N]) dynamic(M = " +
                       pick({"2", "65536"}) + ", N = " + pick({"40", "65536"}) + ") {\n";
    for (size_t count = 2 + random() % 4; rows.size() < count;) {
      std::string number = std::to_string(rows.size());
      if (random() % 2) {
        text += "e" + number + "[i < M, j < N] = " + element(2) + "\n";
        elements.push_back("e" + number + "[i, j]");
      }
      text += "r" + number + "[i < M] = " + reduction() + "\n";
      rows.push_back("r" + number + "[i]");
    }
    text += pick({"y[i < M, c] = sum[j](" + term() + " * v[j, c])", "y[i < M, j < N] = " + term(),
                  "y[j < N] = sum[i < M](" + term() + ")"});
    return text + "\nreturn y, r" + std::to_string(random() % rows.size()) + " }";
  }

private:
  std::string pick(const std::vector<std::string> &choices) { return choices[random() % choices.size()]; }
  std::string row() {
    return rows.empty() ? "q[i, 0]" : pick({pick(rows), pick(rows), pick(rows), "q[i, 1]"});
  }
  std::string mask() { return pick({"j <= i + 2", "keep[i, j] or j == 0", "j mod 3 == 0", "not j > 4"}); }

  std::string element(int depth) {
    std::string a = depth ? element(depth - 1) : pick(elements);
    if (!depth)
      return a;
    return pick({a, "-" + a, "(" + a + " * 0.5)", "(" + a + " - " + row() + ")",
                 "(" + row() + " - " + a + ")", "(" + a + " + " + pick(elements) + ")",
                 "(" + a + " / (1 + abs(" + row() + ")))", "tanh(" + a + ")"});
  }

  std::string factor() {
    std::string a = element(1 + static_cast<int>(random() % 2)), bounded = "tanh(" + row() + ")";
    return pick({a, a, "(" + a + ") ** 2", row(), "exp(" + pick(plain) + " - " + bounded + ")",
                 "exp2((" + bounded + " - " + pick(plain) + ") * q[i, 0])", "softmax[j](" + pick(plain) + ")",
                 "log(softmax[j](" + pick(plain) + "))", "where(" + mask() + ", " + a + ", 0)"});
  }

  std::string term() {
    std::string product = factor();
    for (size_t more = random() % 3; more; --more)
      product += " * " + factor();
    return pick({product, product, "where(" + mask() + ", " + product + ", 0)",
                 "(" + product + " - " + factor() + ")"});
  }

  std::string reduction() {
    std::string sum = "mean[j < N](" + term() + ")";
    // Saturating keeps a chain's values moderate, so that rounding errors stay far below the tolerance.
    return pick({"3 * tanh(" + sum + " / 3)", "sin(" + sum + ")", "mean[j < N](" + element(1) + ")",
                 "max[j < N](" + pick(plain) + ")", "min[j < N](" + element(1) + ")",
                 "logsumexp[j < N](where(" + mask() + ", " + element(1) + ", -inf))"});
  }

  std::mt19937 random;
  std::vector<std::string> plain = {"x[i, j]", "z[i, j]", "x[i, j - 1]", "sum[d](q[i, d] * v[j, d])"},
                           elements = plain, rows;
};

TEST_F(FusionTest, RandomReductionsAreRight) {
  unsigned cases = std::getenv("NAUTILUS_FULL") ? 600 : 60, rolled = 0;
  for (unsigned seed = 0; seed < cases && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::string text = Generator(seed).spec();
    fuse(text);
    rolled += bool(said("rolling update"));
    expectRightUnderAllPlans(text, {{{"M", 2}, {"N", 7}}}, 1e-6);
  }
  EXPECT_GT(rolled, cases / 3);
}

} // namespace
} // namespace nautilus::fusion
