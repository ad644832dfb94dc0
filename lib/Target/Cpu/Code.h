// Loops, branches, vectors and memory in LLVM's dialect. Code always goes at the end of the current block.
#pragma once

#include "nautilus/Module/Element.h"
#include "nautilus/Target/Number.h"

namespace nautilus::cpu {

using Values = llvm::SmallVector<mlir::Value>;

class Code : public mlir::ImplicitLocOpBuilder {
public:
  Code(mlir::Location loc, int64_t lanes) : ImplicitLocOpBuilder(loc, loc.getContext()), lanes(lanes) {}

  Number of(mlir::Value value) { return {*this, value}; }
  Number index(int64_t value);
  Number truth(bool value);

  /// Narrow reals are carried as integers, which every processor can load, select and shuffle.
  mlir::Type carrierOf(Element element);
  mlir::VectorType vectorOf(mlir::Type element) const { return mlir::VectorType::get(lanes, element); }
  static bool isVector(mlir::Value value) { return mlir::isa<mlir::VectorType>(value.getType()); }
  /// A vector is left as it is.
  Number splat(mlir::Value value);
  /// first, first + 1, ...
  Number ramp(mlir::Value first);
  /// The lanes from `first` to before `end`, which are at most 2^31 in size.
  Number laneMask(Number first, Number end);
  mlir::Value shuffle(mlir::Value a, mlir::Value b, llvm::function_ref<int64_t(int64_t)> sourceOfLane);

  mlir::Value advance(mlir::Value pointer, Element element, mlir::Value elements);
  /// In memory a condition is a byte.
  mlir::Type storedTypeOf(Element element, bool vector);
  mlir::Value toStored(mlir::Value value);
  mlir::Value fromStored(mlir::Value value, Element element);
  mlir::Value load(mlir::Value pointer, Element element, bool vector);
  void store(mlir::Value value, mlir::Value pointer);
  /// The pointer is aligned to the vector's size, or to a cache line.
  void storePastCache(mlir::Value vector, mlir::Value pointer);

  /// Runs `body` from `first` to before `end`, handing what it returns to the next trip.
  Values loop(mlir::Value first, mlir::Value end, mlir::Value step, mlir::ValueRange start,
              llvm::function_ref<Values(Number, Values)> body);
  void loop(mlir::Value first, mlir::Value end, int64_t step, llvm::function_ref<void(Number)> body);
  Values choose(mlir::Value condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);
  void branch(mlir::Value condition, llvm::function_ref<void()> ifTrue,
              llvm::function_ref<void()> ifFalse = {});

  const int64_t lanes;

private:
  mlir::Block *newBlock(mlir::TypeRange arguments = {});
};

} // namespace nautilus::cpu
