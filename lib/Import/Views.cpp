// Constants, and the `tensor` dialect: ops that move elements and compute nothing.
#include "Importer.h"

#include "nautilus/Analysis/Radix.h"
#include "nautilus/Dialect/Spec/Language.h"

using namespace mlir;

namespace nautilus::import {

static Expr flatten(ArrayRef<Expr> subscripts, ArrayRef<Expr> shape, Expr position) {
  for (auto [subscript, extent] : llvm::zip_equal(subscripts, shape))
    position = position * extent + subscript;
  return position;
}

static void unflatten(Expr position, ArrayRef<Expr> shape, Exprs &subscripts) {
  Exprs digits(shape.size(), position);
  for (size_t d = shape.size(); d-- > 1;)
    std::tie(digits[d], digits[d - 1]) =
        std::pair(modulo(digits[d], shape[d]), floorDiv(digits[d], shape[d]));
  subscripts.append(digits);
}

static Expr volumeOf(ArrayRef<Expr> shape, Expr one) {
  for (Expr extent : shape)
    one = one * extent;
  return one;
}

static Expr choose(Expr position, ArrayRef<Expr> choices, int64_t first = 0) {
  if (choices.size() == 1)
    return choices[0];
  const size_t half = choices.size() / 2;
  return where(less(position, integerLike(position, first + half)),
               choose(position, choices.take_front(half), first),
               choose(position, choices.drop_front(half), first + half));
}

static Tensor listed(const Exprs &elements, Value result) {
  Expr zero = Expr::integer(result.getContext(), 0);
  Exprs shape = llvm::map_to_vector(cast<ShapedType>(result.getType()).getShape(),
                                    [&](int64_t extent) { return integerLike(zero, extent); });
  return {shape, [=](ArrayRef<Expr> at) {
            return elements.empty() ? zero : choose(flatten(at, shape, zero), elements);
          }};
}

/// How many dimensions each group of a reassociation has.
static SmallVector<size_t> groupsOf(Operation *op) {
  return llvm::map_to_vector(op->getAttrOfType<ArrayAttr>("reassociation"),
                             [](Attribute group) { return cast<ArrayAttr>(group).size(); });
}

static Tensor collapse(Operation *op, const Tensor &source) {
  Expr zero = Expr::integer(op->getContext(), 0);
  SmallVector<size_t> groups = groupsOf(op);
  Exprs shape;
  for (size_t first = 0; size_t count : groups)
    shape.push_back(
        volumeOf(ArrayRef(source.shape).slice(std::exchange(first, first + count), count), zero + 1));
  return {shape, [=](ArrayRef<Expr> at) {
            Exprs subscripts;
            for (auto [position, count] : llvm::zip_equal(at, groups))
              unflatten(position, ArrayRef(source.shape).slice(subscripts.size(), count), subscripts);
            subscripts.resize(source.shape.size(), zero);
            return source.at(subscripts);
          }};
}

static Tensor expand(Operation *op, const Tensor &source, Exprs shape) {
  Expr zero = Expr::integer(op->getContext(), 0);
  SmallVector<size_t> groups = groupsOf(op);
  // Front ends write an extent as the whole over the others.
  for (Expr &extent : shape)
    if (Expr exact =
            extent.is(Kind::FloorDiv) ? exactQuotientOf(extent.operand(0), extent.operand(1)) : Expr())
      extent = exact;
  return {shape, [=](ArrayRef<Expr> at) {
            Exprs subscripts;
            for (size_t first = 0; size_t count : groups) {
              subscripts.push_back(
                  flatten(at.slice(first, count), ArrayRef(shape).slice(first, count), zero));
              first += count;
            }
            return source.at(subscripts);
          }};
}

/// Cuts both shapes into the shortest runs of dimensions that hold as many elements as each other.
static Tensor reshape(const Tensor &source, const Exprs &shape, Expr zero) {
  return {
      shape, [=](ArrayRef<Expr> at) {
        Exprs subscripts;
        ArrayRef<Expr> from = source.shape, to = shape;
        while (!from.empty()) {
          size_t m = from.size(), n = to.size();
          for (size_t a = 1; a < from.size(); ++a)
            for (size_t b = 0; b <= to.size() && a + b < m + n; ++b)
              if (isSameSize(volumeOf(from.take_front(a), zero + 1), volumeOf(to.take_front(b), zero + 1)))
                m = a, n = b;
          unflatten(flatten(at.take_front(n), to.take_front(n), zero), from.take_front(m), subscripts);
          from = from.drop_front(m), to = to.drop_front(n), at = at.drop_front(n);
        }
        return source.at(subscripts);
      }};
}

static Tensor concatenate(const SmallVector<Tensor> &parts, size_t axis) {
  Exprs shape = parts[0].shape;
  for (const Tensor &part : llvm::drop_begin(parts))
    shape[axis] = shape[axis] + part.shape[axis];
  return {shape, [=](ArrayRef<Expr> at) {
            Expr value, start = integerLike(at[axis], 0);
            for (const Tensor &part : parts) {
              Exprs inside(at);
              inside[axis] = at[axis] - start;
              value = value ? where(less(at[axis], start), value, part.at(inside)) : part.at(inside);
              start = start + part.shape[axis];
            }
            return value;
          }};
}

Exprs Importer::mixedValues(Operation *op, StringRef attribute, size_t &nextOperand) const {
  return llvm::map_to_vector(
      op->getAttrOfType<DenseI64ArrayAttr>(attribute).asArrayRef(), [&](int64_t value) {
        return ShapedType::isStatic(value) ? integer(value) : scalar(op->getOperand(nextOperand++));
      });
}

Tensor Importer::importConstant(Operation *op) const {
  constexpr int64_t kMostElements = 256;
  Attribute attribute = op->getAttr("value");
  if (!isa<ShapedType>(op->getResult(0).getType()))
    return {{}, [value = constantOf(attribute, op)](ArrayRef<Expr>) { return value; }};
  auto dense = dyn_cast<DenseElementsAttr>(attribute);
  if (!dense || (!dense.isSplat() && dense.size() > kMostElements))
    refuse(op, "a spec holds no table of over " + Twine(kMostElements) +
                   " elements; make it an argument of the function");
  Exprs elements;
  for (int64_t i = 0; i < (dense.isSplat() ? 1 : dense.size()); ++i)
    elements.push_back(constantOf(dense.getValues<Attribute>()[i], op));
  return listed(elements, op->getResult(0));
}

Tensor Importer::importSlice(Operation *op) {
  const bool inserts = op->getName().getStringRef() == "tensor.insert_slice";
  size_t next = 1 + inserts;
  Exprs offsets = mixedValues(op, "static_offsets", next), extents = mixedValues(op, "static_sizes", next);
  Exprs strides = mixedValues(op, "static_strides", next);
  // The slice's own type may leave out dimensions of extent 1.
  SmallVector<size_t> kept;
  ArrayRef<int64_t> stated =
      cast<ShapedType>((inserts ? op->getOperand(0) : op->getResult(0)).getType()).getShape();
  for (auto [d, extent] : llvm::enumerate(op->getAttrOfType<DenseI64ArrayAttr>("static_sizes").asArrayRef()))
    if (kept.size() < stated.size() && extent == stated[kept.size()])
      kept.push_back(d);

  Tensor source = tensor(op->getOperand(0));
  if (!inserts)
    return {llvm::map_to_vector(kept, [&](size_t d) { return extents[d]; }), [=](ArrayRef<Expr> at) {
              Exprs subscripts = offsets;
              for (auto [subscript, d] : llvm::zip_equal(at, kept))
                subscripts[d] = subscript * strides[d] + offsets[d];
              return source.at(subscripts);
            }};
  Tensor whole = tensor(op->getOperand(1));
  Exprs at = freshIndices(whole.shape), positions;
  Expr inside = Expr::boolean(context, true);
  for (auto [index, offset, extent, stride] : llvm::zip_equal(at, offsets, extents, strides)) {
    Expr position = positions.emplace_back(floorDiv(index - offset, stride));
    inside = both(both(inside, equalTo(modulo(index - offset, stride), integer(0))),
                  both(lessEqual(integer(0), position), less(position, extent)));
  }
  Expr inserted = source.at(llvm::map_to_vector(kept, [&](size_t d) { return positions[d]; }));
  return define("t", at, where(inside, inserted, whole.at(at)), elementOfValue(op->getResult(0)),
                op->getLoc());
}

Tensor Importer::importRegion(Operation *op, const Exprs &shape) {
  Exprs indices = freshIndices(shape);
  for (auto [argument, index] : llvm::zip_equal(op->getRegion(0).getArguments(), indices))
    setScalar(argument, index);
  Expr value = importBlock(op->getRegion(0).front())[0].at({});
  return {shape, [=](ArrayRef<Expr> at) { return simplify(substitute(value, indices, at)); }};
}

std::optional<Tensor> Importer::importView(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return importConstant(op);
  auto [dialect, name] = op->getName().getStringRef().split('.');
  if (dialect != "tensor")
    return std::nullopt;
  auto scalars = [&](ValueRange operands) {
    return llvm::map_to_vector(operands, [&](Value each) { return scalar(each); });
  };
  auto everywhere = [](const Exprs &shape, Expr value) {
    return Tensor{shape, [=](ArrayRef<Expr>) { return value; }};
  };
  auto resultShape = [&](size_t next) {
    return llvm::map_to_vector(cast<ShapedType>(op->getResult(0).getType()).getShape(), [&](int64_t extent) {
      return ShapedType::isStatic(extent) ? integer(extent) : scalar(op->getOperand(next++));
    });
  };
  if (name == "empty")
    return everywhere(resultShape(0),
                      promote(Expr::boolean(context, false), domainOf(elementOfValue(op->getResult(0)))));
  if (name == "generate")
    return importRegion(op, resultShape(0));
  if (name == "from_elements")
    return listed(scalars(op->getOperands()), op->getResult(0));
  if (name == "extract_slice" || name == "insert_slice")
    return importSlice(op);

  const Tensor source = tensor(op->getOperand(0));
  size_t next = 1;
  if (name == "cast")
    return source;
  if (name == "splat")
    return everywhere(resultShape(1), source.at({}));
  if (name == "extract")
    return everywhere({}, source.at(scalars(op->getOperands().drop_front())));
  if (name == "dim" && !source.shape.empty())
    return everywhere({}, choose(scalar(op->getOperand(1)), source.shape));
  if (name == "collapse_shape")
    return collapse(op, source);
  if (name == "expand_shape")
    return expand(op, source, mixedValues(op, "static_output_shape", next));
  if (name == "concat")
    return concatenate(llvm::map_to_vector(op->getOperands(), [&](Value each) { return tensor(each); }),
                       op->getAttrOfType<IntegerAttr>("dim").getInt());
  if (name == "reshape") {
    Exprs shape;
    for (int64_t d = 0; d < cast<ShapedType>(op->getResult(0).getType()).getRank(); ++d)
      shape.push_back(tensor(op->getOperand(1)).at(integer(d)));
    return reshape(source, shape, integer(0));
  }
  if (name != "pad")
    return std::nullopt;
  Exprs low = mixedValues(op, "static_low", next), shape = mixedValues(op, "static_high", next);
  for (auto [extent, before, inner] : llvm::zip_equal(shape, low, source.shape))
    extent = inner + before + extent;
  return Tensor{shape, [=, padding = importRegion(op, shape), zero = integer(0)](ArrayRef<Expr> at) {
                  Expr inside = equalTo(zero, zero);
                  Exprs shifted;
                  for (auto [subscript, before, inner] : llvm::zip_equal(at, low, source.shape)) {
                    Expr position = shifted.emplace_back(subscript - before);
                    inside = both(inside, both(lessEqual(zero, position), less(position, inner)));
                  }
                  // A read gives 0 outside by itself.
                  Expr value = source.at(shifted), outside = padding.at(at);
                  const bool padsItself = outside.asReal() == 0.0 && value.is(Kind::Read) &&
                                          llvm::equal(value.subscripts(), shifted) &&
                                          llvm::equal(value.tensor().shape(), source.shape);
                  return padsItself ? value : where(inside, value, outside);
                }};
}

} // namespace nautilus::import
