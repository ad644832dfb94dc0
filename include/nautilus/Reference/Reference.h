// Evaluates a spec as it is written, in f64, with none of the compiler's passes.
//
// `sizes` gives every size of the spec, static and dynamic, as an i64. A function that fails has reported a
// located error to the context's handler.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include <map>
#include <vector>

namespace nautilus::reference {

/// The most memory that one call may hold; it refuses to start if it would need more.
inline constexpr int64_t kMostBytes = int64_t{4} << 30;

/// A dense, row-major tensor. It fills `reals` if its element is real, and otherwise `integers`.
struct Array {
  Element element = Element::F32;
  std::vector<int64_t> shape;
  std::vector<double> reals;
  std::vector<int64_t> integers;

  size_t size() const { return isReal(element) ? reals.size() : integers.size(); }
};

/// By the name of the parameter.
using Inputs = std::map<std::string, Array, std::less<>>;

struct Result {
  std::string name;
  /// Only a cast rounds, so a result that has none keeps the precision of f64.
  Array values;
  /// Present if a NaN in `values` comes only from terms that a `where` masks out: the result with those terms
  /// skipped. An element may agree with either array.
  std::optional<Array> skippingMasked;
  /// A computed real reaches it through a step: floor, ceil, round, floordiv, mod, a comparison, argmax,
  /// argmin, or a cast to an integer or an 8-bit float. A rounding error can then change a few elements by a
  /// whole step. An integer result without this flag must be exact.
  bool discontinuous = false;
};

struct Evaluation {
  /// In the order of `return`.
  std::vector<Result> results;
  /// Reads that fell outside a tensor through a subscript taken from data, in branches that were selected.
  int64_t strayReads = 0;
};

/// What `evaluate` would need, inputs included. It does roughly 3e8 operations a second.
struct Work {
  double operations = 0;
  double bytes = 0;
};

Work estimateWork(SpecOp spec, mlir::DictionaryAttr sizes);

/// Completes `given`: draws the other parameters, and applies their `example` lines. The values are rounded
/// to their types, and depend only on the seed, the parameter's position and the sizes.
mlir::FailureOr<Inputs> generateInputs(SpecOp spec, mlir::DictionaryAttr sizes, uint64_t seed,
                                       Inputs given = {});

/// `inputs` holds each parameter, in its shape at these sizes and already rounded to its type.
mlir::FailureOr<Evaluation> evaluate(SpecOp spec, mlir::DictionaryAttr sizes, const Inputs &inputs);

/// The language's cast to a real type: to nearest even, saturating in the 8-bit types.
double roundToReal(double value, Element element);
/// The language's cast to an integer type: it truncates and saturates, and NaN gives 0. i1 tests for
/// non-zero.
int64_t roundToInteger(double value, Element element);
int64_t saturate(int64_t value, Element element);

} // namespace nautilus::reference
