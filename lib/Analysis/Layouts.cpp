#include "nautilus/Analysis/Layouts.h"

using namespace mlir;

namespace nautilus {

using simt::Digit;
using tile::Axis;

Layouts Layouts::with(Axis axis, ArrayRef<Digit> digits) const {
  NamedAttrList entries(table);
  entries.set(axis.name, simt::LayoutAttr::get(table.getContext(), digits));
  Layouts changed;
  changed.table = entries.getDictionary(table.getContext());
  return changed;
}

ArrayRef<Digit> Layouts::digitsOf(Axis axis) const {
  return table.getAs<simt::LayoutAttr>(axis.name).getDigits();
}

SmallVector<Digit> Layouts::threadDigitsOf(ArrayRef<Axis> axes) const {
  SmallVector<Digit> digits;
  for (Axis axis : axes)
    llvm::copy_if(digitsOf(axis), std::back_inserter(digits),
                  [](Digit digit) { return !digit.inRegisters(); });
  return digits;
}

int64_t Layouts::registersOf(ArrayRef<Axis> axes) const {
  int64_t count = 1;
  for (Axis axis : axes)
    for (Digit digit : digitsOf(axis))
      count *= digit.inRegisters() ? digit.extent : 1;
  return count;
}

int64_t Layouts::registerStride(ArrayRef<Axis> axes, Axis axis) const {
  return registersOf(ArrayRef<Axis>(llvm::find(axes, axis) + 1, axes.end()));
}

int64_t Layouts::runLength(Axis axis) const {
  ArrayRef<Digit> digits = digitsOf(axis);
  return !digits.empty() && digits.front().inRegisters() ? digits.front().extent : 1;
}

int64_t Layouts::positionOfRegister(Axis axis, int64_t index) const {
  int64_t position = 0, weight = 1;
  for (Digit digit : digitsOf(axis)) {
    if (digit.inRegisters()) {
      position += index % digit.extent * weight;
      index /= digit.extent;
    }
    weight *= digit.extent;
  }
  return position;
}

SmallVector<int64_t> Layouts::project(ArrayRef<Axis> all, ArrayRef<Axis> some) const {
  SmallVector<int64_t> matches = {0};
  for (Axis axis : all) {
    int64_t count = registersOf(axis),
            stride = llvm::is_contained(some, axis) ? registerStride(some, axis) : 0;
    SmallVector<int64_t> finer;
    for (int64_t match : matches)
      for (int64_t index = 0; index < count; ++index)
        finer.push_back(match + index * stride);
    matches = std::move(finer);
  }
  return matches;
}

tile::Axes axesWithout(ArrayRef<Axis> all, ArrayRef<Axis> kept) {
  tile::Axes rest(all);
  llvm::erase_if(rest, [&](Axis axis) { return llvm::is_contained(kept, axis); });
  return rest;
}

} // namespace nautilus
