// What is known of the points of a tile that overhang its index's range.
#include "nautilus/Analysis/Masks.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

using namespace mlir;

namespace nautilus {
namespace {

class Overhang {
public:
  explicit Overhang(Expr inside) : inside(inside), index(inside.operand(0)), limit(inside.operand(1)) {}

  std::optional<double> valueOf(Expr node) {
    if (auto found = known.find(node); found != known.end())
      return found->second;
    std::optional<double> value = compute(node);
    // Only these values mean the same in every type, so that no rounding has to be followed.
    if (value && !node.isConstant() && *value != 0 && std::abs(*value) != 1 && !std::isinf(*value))
      value.reset();
    return known[node] = value;
  }

private:
  /// Whether a value that is free of the index cannot be this infinity.
  bool avoids(Expr node, double infinity) const {
    if (node.is(Kind::Where) && node.operand(0).is(Kind::Equal)) {
      Expr test = node.operand(0);
      return !node.dependsOn(index) && node.operand(1).asReal().value_or(infinity) != infinity &&
             llvm::is_contained(test.operands(), node.operand(2)) &&
             llvm::is_contained(test.operands(), realLike(node, infinity));
    }
    return node.asReal().value_or(infinity) != infinity;
  }

  std::optional<double> compute(Expr node) {
    if (node.isConstant())
      return node.asReal();
    if (node == inside)
      return 0;
    if (node.is(Kind::Read)) {
      for (auto [subscript, dimension] : llvm::zip_equal(node.subscripts(), node.tensor().shape()))
        if (subscript == index && dimension == limit)
          return 0;
      return std::nullopt;
    }
    if (!isElementwise(node.kind()) || !node.dependsOn(index))
      return std::nullopt;

    auto values = llvm::map_to_vector(node.operands(), [&](Expr operand) { return valueOf(operand); });
    std::optional<double> a = values.front(), b = values.back();
    switch (node.kind()) {
    case Kind::Where:
      return a ? values[*a != 0 ? 1 : 2] : values[1] == b ? b : std::nullopt;
    case Kind::Cast:
      return a == 0.0 ? a : std::nullopt;
    case Kind::And:
      if (a == 0.0 || b == 0.0)
        return 0;
      break;
    case Kind::Mul:
      if (node.domain() == Domain::Int && (a == 0.0 || b == 0.0))
        return 0;
      break;
    case Kind::Add:
      if (a && std::isinf(*a) && avoids(node.operand(1), -*a))
        return a;
      break;
    case Kind::Sub:
      if (a && std::isinf(*a) && avoids(node.operand(1), *a))
        return a;
      if (b && std::isinf(*b) && avoids(node.operand(0), *b))
        return -*b;
      break;
    default:
      break;
    }
    if (llvm::is_contained(values, std::nullopt))
      return std::nullopt;
    return evaluateReal(node.kind(), llvm::map_to_vector(values, [](auto value) { return *value; }));
  }

  Expr inside, index, limit;
  DenseMap<Expr, std::optional<double>> known;
};

} // namespace

std::optional<double> valueBeyond(Expr expr, Expr inside) { return Overhang(inside).valueOf(expr); }

bool isMultipleOf(Expr integer, int64_t factor) {
  if (factor == 1)
    return true;
  // A product that wraps is no longer a multiple.
  if (rangeOf(integer).isWhole())
    return false;
  auto divides = [&](Expr operand) { return isMultipleOf(operand, factor); };
  LinearForm form = linearFormOf(integer);
  return form.constant % factor == 0 && llvm::all_of(form.terms, [&](const auto &term) {
           auto [atom, coefficient] = term;
           if (coefficient % factor == 0)
             return true;
           if (atom.is(Kind::Mul))
             return llvm::any_of(atom.operands(), divides);
           return (atom.is(Kind::Min) || atom.is(Kind::Max) || atom.is(Kind::Mod)) &&
                  llvm::all_of(atom.operands(), divides);
         });
}

} // namespace nautilus
