// Reads and writes of tensors. No address outside a tensor is touched, and none is assumed to be aligned.
#include "Emitter.h"

#include "nautilus/Analysis/Program.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace nautilus::cpu {

Value Emitter::argument(KernelArgument wanted) {
  size_t position = llvm::find(interface.arguments, wanted) - interface.arguments.begin();
  if (position == interface.arguments.size()) {
    Type type = wanted.kind == Argument::Kind::Pointer ? arguments.getType() : entry.getI64Type();
    argumentValues.push_back(
        LLVM::LoadOp::create(entry, type, entry.advance(arguments, Element::I64, entry.index(position))));
    interface.arguments.push_back(std::move(wanted));
  }
  return argumentValues[position];
}

Value Emitter::sizeOf(Expr size) {
  std::optional<int64_t> known = size.asInteger();
  return known ? entry.index(*known) : argument({Argument::Kind::Size, size});
}

const Tensor &Emitter::tensorOf(Expr name) {
  Tensor &tensor = tensors[name.getAsOpaquePointer()];
  if (tensor.pointer)
    return tensor;
  tensor = {argument({Argument::Kind::Pointer, name}), name.element()};
  for (Expr extent : name.shape())
    tensor.shape.push_back(atLeast(entry.of(sizeOf(extent)), 0));
  tensor.strides.resize(tensor.shape.size());
  Number dense = entry.index(1);
  for (int64_t n = std::ssize(tensor.shape) - 1, last = n; n >= 0; --n) {
    bool isDense = !isParameter(name, program) || (n == last && alignmentOf(name, program).contiguousRows);
    tensor.strides[n] = isDense ? dense : argument({Argument::Kind::Stride, name, n});
    dense = dense * entry.of(tensor.shape[n]);
  }
  return tensor;
}

/// Scalars, or vectors if a subscript moves along the scope's vector axis.
struct Emitter::Access {
  Number elements, inside;
};

/// Takes in as many subscripts as there are offsets.
Emitter::Access Emitter::locate(const Tensor &tensor, ValueRange offsets, ArrayAttr along, const Point &point,
                                Scope &scope) {
  Value elements = code.index(0), inside = code.truth(true);
  for (auto [n, offset] : llvm::enumerate(offsets)) {
    Value subscript = convert(elementAt(offset, point, scope), elementOfValue(offset), Element::I64);
    if (auto axis = cast<StringAttr>(along[n]); !axis.empty())
      subscript = apply(Kind::Add, {subscript, coordinate(axis, point, scope)});
    Number extent = Code::isVector(subscript) ? code.splat(tensor.shape[n]) : code.of(tensor.shape[n]);
    inside = apply(Kind::And, {inside, code.of(subscript).belowUnsigned(extent)});
    elements = apply(Kind::Add, {elements, apply(Kind::Mul, {subscript, tensor.strides[n]})});
  }
  return {code.of(elements), code.of(inside)};
}

/// A read outside the tensor is turned to a word of zeros, so it needs no branch.
Value Emitter::gather(tile::LoadOp load, const Point &point, Scope &scope) {
  const Tensor &tensor = tensorOf(load.getTensor());
  auto byLanes = [&]() -> Values {
    Scope own = scope;
    auto [elements, inside] = locate(tensor, load.getOffsets(), load.getAlong(), point, own);
    bool vector = Code::isVector(elements);
    Value pointer =
        LLVM::SelectOp::create(code, inside, code.advance(tensor.pointer, tensor.element, elements),
                               vector ? code.splat(zeros) : zeros);
    if (!vector)
      return {code.load(pointer, tensor.element, false)};
    Value lanes = LLVM::masked_gather::create(code, code.storedTypeOf(tensor.element, true), pointer,
                                              code.splat(code.truth(true)), ValueRange(), 1);
    return {code.fromStored(lanes, tensor.element)};
  };
  if (!runsAlongRows(load.getOffsets(), load.getAlong(), scope.vectorAxis))
    return byLanes()[0];

  Scope ends;
  Access first = locate(tensor, load.getOffsets(), load.getAlong(), point, ends);
  Access last = locate(tensor, load.getOffsets(), load.getAlong(),
                       shifted(point, scope.vectorAxis, plan.lanes - 1), ends);
  auto atOnce = [&]() -> Values {
    return {code.load(code.advance(tensor.pointer, tensor.element, first.elements), tensor.element, true)};
  };
  return code.choose(first.inside & last.inside & code.of(tensor.strides.back()).equals(1), atOnce,
                     byLanes)[0];
}

/// The positions from 0 to `extent` that fall in a dimension, when the first falls on `offset`.
static std::pair<Number, Number> clip(Number offset, Number dimension, int64_t extent) {
  offset = atMost(atLeast(offset, -extent), dimension);
  return {atLeast(-offset, 0), atMost(dimension - offset, extent)};
}

/// If nothing is reduced along an axis, each of its points affects only what is stored at that point.
void Emitter::findLimits() {
  DenseSet<AxisName> unlimited;
  DenseMap<Value, Value> known;
  auto visitStore = [&](tile::StoreOp store, Axis axis) {
    size_t n = llvm::find(store.getAlong(), axis.name) - store.getAlong().begin();
    Value given = n < store.getAlong().size() ? store.getOffsets()[n] : nullptr;
    Value offset = given && !isTile(given) ? recompute(given, known) : nullptr;
    if (!offset || store.getTensor().shape()[n].asInteger().value_or(1) % axis.extent == 0)
      return (void)unlimited.insert(axis.name);
    Number end = clip(code.of(convert(offset, elementOfValue(given), Element::I64)),
                      code.of(tensorOf(store.getTensor()).shape[n]), axis.extent)
                     .second;
    Value &limit = limits[axis.name];
    limit = limit ? atLeast(end, code.of(limit)) : end;
  };
  kernel.walk([&](Operation *op) {
    for (Axis axis : tile::allAxesOf(op->getOperands())) {
      if (auto store = dyn_cast<tile::StoreOp>(op))
        visitStore(store, axis);
      else if (isa<tile::ReduceOp, tile::DotOp>(op) && !hasAxis(op->getResult(0), axis.name))
        unlimited.insert(axis.name);
    }
  });
  for (AxisName axis : unlimited)
    limits.erase(axis);
}

Number Emitter::limitOf(Axis axis) {
  Value limit = limits.lookup(axis.name);
  return limit ? code.of(limit) : code.index(axis.extent);
}

/// Points into the tensor if the box is inside and its rows are contiguous, and else at a copy filled out
/// with zeros. So each nest is compiled once, and tests no bounds.
Memory Emitter::view(tile::LoadOp load) {
  const Tensor &tensor = tensorOf(load.getTensor());
  Memory spare = memoryAt(plan.placementOf(load), load.getType()), box = spare;
  Number elements = code.index(0), usable = code.truth(true);
  for (auto [n, name] : llvm::enumerate(load.getAlong().getAsRange<StringAttr>())) {
    Value given = load.getOffsets()[n];
    Number offset = code.of(convert(scalars.at(given), elementOfValue(given), Element::I64));
    Number stride = code.of(tensor.strides[n]);
    int64_t extent = 1;
    for (auto [axis, boxStride] : llvm::zip_equal(box.axes, box.strides))
      if (axis.name == name)
        std::tie(extent, boxStride) = std::pair(axis.extent, stride);
    if (name == box.unit && plan.isReadInVectors(load)) {
      extent = roundUp(extent, plan.lanes);
      usable = usable & stride.equals(1);
    }
    usable = usable & (offset >= 0) & (offset <= code.of(tensor.shape[n]) - extent);
    elements = elements + offset * stride;
  }
  box.pointer = code.advance(tensor.pointer, tensor.element, elements);
  prefetcher.share = 0; // the copy is rare, and no nest of the block's
  code.branch(usable, {}, [&] { copyClipped(load, spare, box); });

  Memory chosen = spare;
  chosen.pointer = LLVM::SelectOp::create(code, usable, box.pointer, spare.pointer);
  for (auto [axis, stride, inTensor] : llvm::zip_equal(chosen.axes, chosen.strides, box.strides))
    if (axis.name != box.unit || !(plan.isReadInVectors(load) || isConstantIntValue(inTensor, 1)))
      stride = select(usable, code.of(inTensor), code.of(stride));
  return chosen;
}

void Emitter::copyClipped(tile::LoadOp load, const Memory &to, const Memory &from) {
  const Tensor &tensor = tensorOf(load.getTensor());
  fill(to, 1, [&](const Point &, Scope &) {
    return arith::ConstantOp::create(code, code.getZeroAttr(code.storedTypeOf(to.element, true)));
  });
  struct Span {
    AxisName axis;
    Number first, end, stride;
  };
  SmallVector<Span> spans; // the last is the unit axis
  Number any = code.truth(true);
  for (auto [n, name] : llvm::enumerate(load.getAlong().getAsRange<StringAttr>())) {
    Value given = load.getOffsets()[n];
    auto [first, end] =
        clip(code.of(convert(scalars.at(given), elementOfValue(given), Element::I64)),
             code.of(tensor.shape[n]), name.empty() ? 1 : tile::findAxis(to.axes, name)->extent);
    any = any & (first < end);
    if (!name.empty())
      spans.push_back({name, first, end, code.of(tensor.strides[n])});
  }
  Point point;
  auto copySpans = [&](auto &self, ArrayRef<Span> rest) -> void {
    const Span &span = rest.front();
    auto oneByOne = [&] {
      code.loop(span.first, span.end, 1, [&](Number position) {
        point[span.axis] = {position};
        if (rest.size() > 1)
          return self(self, rest.drop_front());
        code.store(code.load(addressOf(from, point), from.element, false), addressOf(to, point));
      });
    };
    auto atOnce = [&] {
      point[span.axis] = {span.first};
      LLVM::MemcpyOp::create(code, addressOf(to, point), addressOf(from, point),
                             (span.end - span.first) * bytesOf(to.element), false);
    };
    code.branch(rest.size() == 1 ? span.stride.equals(1) : code.truth(false), atOnce, oneByOne);
  };
  code.branch(any, [&] { copySpans(copySpans, spans); });
}

/// Of a contiguous row. Only its vectors that reach into the tensor are computed.
void Emitter::storeRow(tile::StoreOp store, Axis axis, Point point) {
  const Tensor &tensor = tensorOf(store.getTensor());
  Scope outside;
  auto [elements, inside] = locate(tensor, store.getOffsets().drop_back(), store.getAlong(), point, outside);
  Value given = store.getOffsets().back(), mask = store.getMask();
  Number offset = code.of(convert(elementAt(given, point, outside), elementOfValue(given), Element::I64));
  if (mask && !hasAxis(mask, axis.name))
    inside = inside & code.of(elementAt(std::exchange(mask, nullptr), point, outside));
  Value row = code.advance(tensor.pointer, tensor.element, elements + offset);
  // A result too large for the cache goes past it, which saves reading each line before it is written.
  int64_t vectorBytes = plan.lanes * bytesOf(tensor.element);
  Number bypasses = code.truth(false);
  if (typicalBytesOf(store.getTensor()) >= deviceOf(program).lastCacheBytes && vectorBytes >= 16 &&
      axis.extent * bytesOf(tensor.element) % kLineBytes == 0) {
    bypasses = (code.of(LLVM::PtrToIntOp::create(code, code.getI64Type(), row)) & (kLineBytes - 1)).equals(0);
    bypassesCache = true;
  }
  auto [first, end] = clip(offset, code.of(tensor.shape.back()), axis.extent);
  code.loop(first & -plan.lanes, select(inside, end, 0), plan.lanes,
            [&, first = first, end = end](Number base) {
              point[axis.name] = {base, plan.lanes};
              prefetch(plan.lanes / pointsOf(tile::axesOf(store.getValue())));
              Scope scope{axis.name};
              Value value = elementAt(store.getValue(), point, scope),
                    pointer = code.advance(row, tensor.element, base);
              auto masked = [&] {
                Number lanes = code.laneMask(first - base, end - base);
                LLVM::MaskedStoreOp::create(code, code.toStored(value), pointer,
                                            mask ? lanes & code.of(elementAt(mask, point, scope)) : lanes, 1);
              };
              Number whole = mask ? code.truth(false) : (base >= first) & (base + plan.lanes <= end);
              code.branch(
                  whole,
                  [&] {
                    code.branch(
                        bypasses, [&] { code.storePastCache(value, pointer); },
                        [&] { code.store(value, pointer); });
                  },
                  masked);
            });
}

void Emitter::emitStore(tile::StoreOp store) {
  const Tensor &tensor = tensorOf(store.getTensor());
  auto scatter = [&](const Point &point, Scope scope, Value wanted) {
    Access access = locate(tensor, store.getOffsets(), store.getAlong(), point, scope);
    wanted = apply(Kind::And, {wanted, access.inside});
    if (store.getMask())
      wanted = apply(Kind::And, {wanted, elementAt(store.getMask(), point, scope)});
    Value value = elementAt(store.getValue(), point, scope);
    Value pointer = code.advance(tensor.pointer, tensor.element, access.elements);
    if (scope.vectorAxis)
      LLVM::masked_scatter::create(code, code.toStored(value), pointer, wanted, 1);
    else
      code.branch(wanted, [&] { code.store(value, pointer); });
  };
  ArrayRef<Axis> axes = tile::axesOf(store.getValue());
  if (axes.empty())
    return scatter({}, {}, code.truth(true));
  Axis axis = *tile::findAxis(axes, plan.vectorAxisOf(store));
  forEachPoint(without(axes, axis.name), {}, [&](Point point) {
    if (runsAlongRows(store.getOffsets(), store.getAlong(), axis.name) &&
        alignmentOf(store.getTensor(), program).contiguousRows)
      return storeRow(store, axis, point);
    code.loop(code.index(0), code.index(axis.extent), plan.lanes, [&](Number base) {
      point[axis.name] = {base, plan.lanes};
      scatter(point, {axis.name}, code.laneMask(code.index(0), code.index(axis.extent) - base));
    });
  });
}

} // namespace nautilus::cpu
