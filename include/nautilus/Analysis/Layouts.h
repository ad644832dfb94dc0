// Which thread holds which element of a tile, and in which register.
//
// A layout belongs to an axis, not to a tile. It spells a position along the axis in mixed radix, least
// significant digit first, and each digit counts either registers or threads. The columns of a product, say,
// are
//
//     j:176 = <2 registers, 4 threads by 1, 22 registers>
//
// so position 21 = 1 + 2 * 2 + 8 * 2 is held by the threads with `thread % 4 == 2`, in their register 1 + 2
// * 2. Axes that meet in one tile use different digits of the thread's number, and a tile is repeated along
// the digits that none of its axes uses. Operands of an element-wise operation therefore always line up, and
// an accumulator is the next product's left factor as it stands: no layout is ever converted.
#pragma once

#include "nautilus/Dialect/Simt/Ops.h"

namespace nautilus {

/// The attribute of a `tile.kernel` or a `simt.stage` that maps each axis to its layout.
inline constexpr llvm::StringLiteral kLayoutsName = "simt.layouts";

/// The attribute of a `tile.kernel` that names the axis of which each of two groups of warps holds half.
inline constexpr llvm::StringLiteral kHalvedName = "simt.halved";

class Layouts {
public:
  Layouts() = default;
  /// Those that hold inside this kernel or stage.
  explicit Layouts(mlir::Operation *scope)
      : table(scope->getAttrOfType<mlir::DictionaryAttr>(kLayoutsName)) {}
  explicit operator bool() const { return bool(table); }

  /// The same, but for one axis.
  Layouts with(tile::Axis axis, llvm::ArrayRef<simt::Digit> digits) const;

  llvm::ArrayRef<simt::Digit> digitsOf(tile::Axis axis) const;
  llvm::SmallVector<simt::Digit> threadDigitsOf(llvm::ArrayRef<tile::Axis> axes) const;

  /// Registers that each thread needs for a tile. They are numbered with the last axis fastest.
  int64_t registersOf(llvm::ArrayRef<tile::Axis> axes) const;
  /// How far apart, in that numbering, are neighbouring registers along `axis`.
  int64_t registerStride(llvm::ArrayRef<tile::Axis> axes, tile::Axis axis) const;
  /// How many neighbouring positions a thread holds.
  int64_t runLength(tile::Axis axis) const;
  /// The part of a position that a thread's `index`th register along the axis contributes.
  int64_t positionOfRegister(tile::Axis axis, int64_t index) const;

  /// For each register of a tile, the one that matches it in a tile over some of its axes.
  llvm::SmallVector<int64_t> project(llvm::ArrayRef<tile::Axis> all, llvm::ArrayRef<tile::Axis> some) const;

private:
  mlir::DictionaryAttr table;
};

/// The axes of `all` that `kept` lacks.
tile::Axes axesWithout(llvm::ArrayRef<tile::Axis> all, llvm::ArrayRef<tile::Axis> kept);

} // namespace nautilus
