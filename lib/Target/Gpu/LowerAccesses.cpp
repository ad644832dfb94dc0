// Loads and stores by the threads themselves, in the widest accesses that the variant's guard allows.
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Target/Elementwise.h"
#include "nautilus/Target/Number.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus {

Value GpuLowering::strideOf(Expr tensor, size_t dimension) {
  if (dimension + 1 == tensor.shape().size() && alignmentOf(tensor, program).contiguousRows)
    return b.int64(1);
  if (isParameter(tensor, program))
    return argument({Argument::Kind::Stride, tensor, int64_t(dimension)});
  return b.multiply(strideOf(tensor, dimension + 1), sizeOf(tensor.shape()[dimension + 1]));
}

Value GpuLowering::ownsTile(ArrayRef<tile::Axis> axes) {
  Value first = b.int32(0);
  int64_t owners = 1;
  for (simt::Digit digit : layouts.threadDigitsOf(axes)) {
    first = b.add(first, b.multiply(b.digit(thread, digit.threadStride, digit.extent), digit.threadStride));
    owners *= digit.extent;
  }
  return owners == computingThreads() ? Value() : b.compare(arith::CmpIPredicate::eq, first, thread);
}

int64_t GpuLowering::widthOf(const Access &access) {
  StringAttr name = contiguousAxis(access.along);
  Alignment alignment = alignmentOf(access.tensor, program);
  if (!name || !alignment.contiguousRows || llvm::count(access.along, name) > 1 ||
      tile::findAxis(tile::allAxesOf(access.offsets), name) || !tile::axesOf(access.offsets.back()).empty() ||
      (access.mask && tile::findAxis(tile::axesOf(access.mask), name)))
    return 1;
  tile::Axis axis = *tile::findAxis(access.axes, name);
  int64_t width = std::gcd(layouts.runLength(axis), alignment.bytes / bytesOf(access.tensor.element()));
  while (!facts.of(access.offsets.back()).isMultipleOf(width))
    width /= 2;
  return width;
}

Registers GpuLowering::withWidth(const Access &access, function_ref<Registers(int64_t)> move) {
  int64_t width = widthOf(access);
  if (width == 1)
    return move(width);
  Expr length = access.tensor.shape().back();
  if (length.asInteger().value_or(1) % width == 0)
    return move(width);
  // A run may straddle the row's end, but only in the tile that the row ends in.
  Value isWhole = b.compare(arith::CmpIPredicate::sle, scalar(access.offsets.back()),
                            b.add(sizeOf(length), -access.axisOf(access.offsets.size() - 1)->extent));
  return choose(isWhole, [&] { return move(width); }, [&] { return move(1); });
}

std::optional<GpuLowering::Box> GpuLowering::boxOf(const Access &access) {
  auto named =
      llvm::count_if(access.along.getAsRange<StringAttr>(), [](StringAttr name) { return !name.empty(); });
  if (widthOf(access) == 1 || access.axes.size() != 2 || named != 2 ||
      !tile::allAxesOf(access.offsets).empty())
    return std::nullopt;
  auto number = [&](Value value) { return Number(b, value); };
  Box box{.columns = *access.axisOf(access.offsets.size() - 1)};
  box.rows = axesWithout(access.axes, box.columns).front();
  box.corner =
      LLVM::PtrToIntOp::create(b, b.getI64Type(), argument({Argument::Kind::Pointer, access.tensor}));
  Value exists = isWanted;
  for (auto [dimension, offset, extent] : llvm::enumerate(access.offsets, access.tensor.shape())) {
    IntegerFact fact = facts.of(offset);
    Number stride = number(strideOf(access.tensor, dimension)) * bytesOf(access.tensor.element());
    box.corner = number(box.corner) + number(scalar(offset)) * stride;
    Type type = b.getIntegerType(fact.fits32Bits() ? 32 : 64);
    Number first = number(b.resize(scalar(offset), type)), limit = number(b.resize(sizeOf(extent), type));
    exists = b.both(exists, first.belowUnsigned(limit));
    std::optional<tile::Axis> along = access.axisOf(dimension);
    if (!along)
      continue;
    if (fact.least < 0)
      box.startsInside = b.both(box.startsInside, first >= 0);
    Number left = atMost((limit - first).resize(32), along->extent);
    if (*along == box.rows)
      std::tie(box.rowsLeft, box.rowBytes) = std::pair(left, stride);
    else if (fact.most > extent.asInteger().value_or(0) - along->extent)
      box.columnsLeft = left;
  }
  box.rowsLeft = select(number(exists), number(box.rowsLeft), 0);
  return box;
}

void GpuLowering::forEachRun(const Access &access, int64_t width,
                             function_ref<void(ArrayRef<int64_t>, Value, Value)> visit) {
  /// What one dimension adds to an address, for each register of the axes that its subscript has.
  struct Dimension {
    Registers start, step, inside;
    SmallVector<int64_t> registerOf;
  };
  int64_t elementBytes = bytesOf(access.tensor.element());
  Value base =
      LLVM::PtrToIntOp::create(b, b.getI64Type(), argument({Argument::Kind::Pointer, access.tensor}));
  Value alwaysInside = isWanted;
  SmallVector<Dimension> dimensions;
  for (auto [number, offset, extent] : llvm::enumerate(access.offsets, access.tensor.shape())) {
    std::optional<tile::Axis> along = access.axisOf(number);
    tile::Axes own(tile::axesOf(offset));
    if (along && !llvm::is_contained(own, *along))
      own.push_back(*along);
    IntegerFact fact = facts.of(offset);
    int64_t reach = along ? along->extent - 1 : 0;
    bool isNarrow = program.getAligned() && fact.fits32Bits() && fact.most + reach <= INT32_MAX;
    bool isInside = fact.least >= 0 && fact.most < extent.asInteger().value_or(0) - reach;
    Type type = b.getIntegerType(isNarrow ? 32 : 64);
    Value limit = b.resize(arith::MaxSIOp::create(b, sizeOf(extent), b.int64(0)), type);
    Value stride = b.multiply(strideOf(access.tensor, number), elementBytes);
    Value ofThread = b.resize(along ? positionOfThread(*along) : b.int32(0), type);

    Dimension dimension{.registerOf = layouts.project(access.axes, own)};
    auto alongAlone = along ? ArrayRef<tile::Axis>(*along) : ArrayRef<tile::Axis>();
    DenseMap<Value, std::pair<Value, Value>> starts; // for each offset, the thread's subscript and its bytes
    for (auto [first, index] : llvm::zip(spread(offset, own), layouts.project(own, alongAlone))) {
      auto &[subscript, start] = starts[first];
      if (!subscript) {
        subscript = b.add(b.resize(first, type), ofThread);
        start = b.multiply(b.resize(subscript, b.getI64Type()), stride);
      }
      int64_t position = along ? layouts.positionOfRegister(*along, index) : 0;
      dimension.start.push_back(start);
      dimension.step.push_back(position ? b.multiply(stride, position) : Value());
      dimension.inside.push_back(
          isInside ? Value() : b.compare(arith::CmpIPredicate::ult, b.add(subscript, position), limit));
    }
    if (own.empty()) {
      base = b.add(base, dimension.start.front());
      alwaysInside = b.both(alwaysInside, dimension.inside.front());
    } else {
      dimensions.push_back(std::move(dimension));
    }
  }

  // Steps are added last, so that those that are constants end up in the instruction.
  DenseMap<std::pair<Value, Value>, Value> sums;
  auto add = [&](Value x, Value y) {
    Value &sum = sums[{x, y}];
    return sum = sum ? sum : y ? b.add(x, y) : x;
  };
  int64_t apart =
      width > 1 ? layouts.registerStride(access.axes, *access.axisOf(access.offsets.size() - 1)) : 1;
  for (int64_t first : llvm::seq(layouts.registersOf(access.axes))) {
    if (first / apart % width)
      continue;
    Value address = base, inside = alwaysInside;
    for (const Dimension &dimension : dimensions) {
      address = add(address, dimension.start[dimension.registerOf[first]]);
      inside = b.both(inside, dimension.inside[dimension.registerOf[first]]);
    }
    for (const Dimension &dimension : dimensions)
      address = add(address, dimension.step[dimension.registerOf[first]]);
    visit(llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return first + i * apart; }), address,
          inside);
  }
}

bool GpuLowering::loadRepeated(tile::LoadOp load) {
  std::optional<Repeats> repeats = repeatsOf(load);
  if (!repeats || layouts.runLength(repeats->axis) % repeats->count ||
      layouts.digitsOf(repeats->axis).front().threadStride)
    return false;
  // The same access along a shorter axis, with each element once.
  const tile::Axis shorter{repeats->axis.name, repeats->axis.extent / repeats->count};
  SmallVector<simt::Digit> digits(layouts.digitsOf(repeats->axis));
  digits.front().extent /= repeats->count;
  SmallVector<Value> offsets(load.getOffsets());
  SmallVector<Attribute> along(load.getAlong().getValue());
  tile::Axes axes(tile::axesOf(load));
  offsets.back() = repeats->first;
  along.back() = shorter.name;
  llvm::replace(axes, repeats->axis, shorter);
  const int64_t apart = layouts.registerStride(tile::axesOf(load), repeats->axis),
                total = layouts.registersOf(tile::axesOf(load));
  llvm::SaveAndRestore once(layouts, layouts.with(shorter, digits));
  const Registers distinct = loadElements({load.getTensor(), offsets, b.getArrayAttr(along), axes});
  Registers &elements = values[load];
  elements.clear();
  for (int64_t index : llvm::seq(total))
    elements.push_back(distinct[index / apart / repeats->count * apart + index % apart]);
  return true;
}

void GpuLowering::lower(tile::LoadOp load) {
  if (loadRepeated(load))
    return;
  Registers loaded = loadElements(accessOf(load));
  values[load] = loaded;
}

Registers GpuLowering::loadElements(const Access &access) {
  Type element = registerTypeOf(access.tensor.element(), b.getContext());
  return withWidth(access, [&](int64_t width) {
    Registers elements(layouts.registersOf(access.axes));
    forEachRun(access, width, [&](ArrayRef<int64_t> registers, Value address, Value inside) {
      for (auto [index, value] : llvm::zip(registers, b.loadGlobal(address, element, width, inside)))
        elements[index] = value;
    });
    return elements;
  });
}

void GpuLowering::lower(tile::StoreOp store) {
  Access access{store.getTensor(), store.getOffsets(), store.getAlong(), tile::axesOf(store.getValue()),
                store.getMask()};
  storeElements(access, Registers(values.at(store.getValue())));
}

void GpuLowering::storeElements(const Access &access, ArrayRef<Value> elements) {
  Registers mask = access.mask ? spread(access.mask, access.axes) : Registers(elements.size());
  Value isOwner = b.both(ownsTile(access.axes), hasOwnTask);
  withWidth(access, [&](int64_t width) {
    forEachRun(access, width, [&](ArrayRef<int64_t> registers, Value address, Value inside) {
      b.storeGlobal(address, llvm::map_to_vector(registers, [&](int64_t index) { return elements[index]; }),
                    b.both(b.both(inside, isOwner), mask[registers.front()]));
    });
    return Registers();
  });
}

} // namespace nautilus
