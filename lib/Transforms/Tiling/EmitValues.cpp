// Element-wise expressions and reads.
#include "Emitter.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

using namespace mlir;
using namespace nautilus::tile;

namespace nautilus::tiling {

int64_t extentOf(Expr index, TilingAttr tiling) {
  auto extent = tiling.getTiles().getAs<IntegerAttr>(index.label());
  return extent ? extent.getInt() : 1;
}

Emitter::Emitter(ProgramOp program, TilingAttr tiling, TileBuilder &builder)
    : builder(builder), tiling(tiling), realElement(realElementOf(program)) {}

int64_t Emitter::extentOf(Expr index) const {
  StringRef row = index.label();
  if (row.consume_back(kScanSuffix) && !tiling.getTiles().contains(index.label()))
    if (auto extent = tiling.getTiles().getAs<IntegerAttr>(row);
        extent && index.bound().asInteger() == extent.getInt())
      return extent.getInt();
  return tiling::extentOf(index, tiling);
}

void Emitter::open(Expr index, Expr origin, Expr number, Expr count, bool isRow) {
  // As an index of its own, the tile's number has a known range.
  Expr counter = integerLike(index, 0);
  if (count.asInteger() != 1) {
    counter = Expr::index((index.label() + " tile").str(), count);
    bind(counter, emit(number));
  }
  int64_t extent = extentOf(index);
  tiles.push_back({index, origin + counter * extent, extent, isRow});
}

const IndexTile &Emitter::tileAt(Expr index) const {
  return *llvm::find_if(llvm::reverse(tiles), [&](const IndexTile &tile) { return tile.index == index; });
}

Axes Emitter::axesAlong(ArrayRef<Expr> indices) const {
  Axes axes;
  for (Expr index : indices)
    if (int64_t extent = extentOf(index); extent > 1)
      axes.push_back({builder.getStringAttr(index.label()), extent});
  return axes;
}

Axes Emitter::axesOfReads(Expr expr) const {
  Axes axes = axesAlong(expr.freeIndices());
  forEachNode(expr, [&](Expr node) {
    if (node.is(Kind::State) || node.is(Kind::Previous))
      if (Value value = values.lookup(node))
        llvm::append_range(axes, axesOf(value));
  });
  return axes;
}

Type Emitter::typeFor(Domain domain) const {
  Element element = domain == Domain::Real ? realElement : domain == Domain::Int ? Element::I64 : Element::I1;
  return typeOf(element, builder.getContext());
}

Emitter::Position Emitter::positionOf(Expr integer, DenseMap<Expr, Position> &known) const {
  if (integer.is(Kind::Index) && extentOf(integer) > 1)
    return {tileAt(integer).first, integer};
  bool divides = integer.is(Kind::FloorDiv) || integer.is(Kind::Mod);
  if (integer.domain() != Domain::Int || !(divides || integer.is(Kind::Add) || integer.is(Kind::Sub)))
    return {integer};
  if (auto found = known.find(integer); found != known.end())
    return found->second;

  Position a = positionOf(integer.operand(0), known), b = positionOf(integer.operand(1), known);
  Position result = {integer};
  if (divides) {
    // A tile that starts at a multiple of its extent lies between two multiples of the divisor.
    int64_t divisor = integer.operand(1).asInteger().value_or(0), extent = a.along ? extentOf(a.along) : 0;
    if (a.along && divisor > 0 && divisor % extent == 0 && isMultipleOf(a.origin, extent))
      result = {fold(integer.kind(), {a.origin, b.origin}), integer.is(Kind::Mod) ? a.along : Expr()};
  } else if (a.along ? !b.along : b.along && integer.is(Kind::Add)) {
    result = {fold(integer.kind(), {a.origin, b.origin}), a.along ? a.along : b.along};
  }
  return known[integer] = result;
}

Value Emitter::emitPosition(Position position) {
  Value origin = emit(position.origin, Domain::Int);
  if (!position.along)
    return origin;
  Value lanes = IotaOp::create(builder, tile::tileOf(axesAlong(position.along), builder.getI64Type()));
  return builder.map(Kind::Add, {origin, lanes});
}

Access Emitter::emitAccess(ArrayRef<Expr> subscripts) {
  Access access;
  SmallVector<StringRef> along;
  DenseMap<Expr, Position> known;
  for (Expr subscript : subscripts) {
    Position position = positionOf(subscript, known);
    Value origin = emit(position.origin, Domain::Int);
    if (position.along && axesOf(origin).empty() && !llvm::is_contained(along, position.along.label())) {
      access.offsets.push_back(origin);
      along.push_back(position.along.label());
      llvm::append_range(access.axes, axesAlong(position.along));
    } else {
      access.offsets.push_back(emit(subscript, Domain::Int));
      along.emplace_back();
      llvm::append_range(access.axes, axesOf(access.offsets.back()));
    }
  }
  access.along = builder.getStrArrayAttr(along);
  return access;
}

Value Emitter::emitLoad(Expr read) {
  if (Value carried = values.lookup(read.tensor()))
    return builder.convert(carried, typeOf(read.element(), builder.getContext()));
  Access access = emitAccess(read.subscripts());
  Type type = tile::tileOf(access.axes, typeOf(read.element(), builder.getContext()));
  return LoadOp::create(builder, type, read.tensor(), access.offsets, access.along);
}

/// Converts a sum of indices, such as `i - j`, with one addition for each point instead of one conversion.
/// That is exact up to 2^24, and within rounding error beyond. Null for any other expression.
Value Emitter::emitDistance(Expr integer) {
  LinearForm form = linearFormOf(integer), origin;
  origin.constant = form.constant;
  SmallVector<std::pair<Expr, int64_t>> varying;
  for (auto [atom, coefficient] : form.terms) {
    if (axesOfReads(atom).empty()) {
      origin.add(atom, coefficient);
    } else if (atom.is(Kind::Index) && (coefficient == 1 || coefficient == -1)) {
      origin.add(linearFormOf(tileAt(atom).first), coefficient);
      varying.emplace_back(atom, coefficient);
    } else {
      return {};
    }
  }
  if (varying.size() < 2 || rangeOf(integer).isWhole())
    return {};
  std::stable_partition(varying.begin(), varying.end(), [&](auto term) { return tileAt(term.first).isRow; });
  Type real = typeFor(Domain::Real);
  Value sum = builder.convert(emit(origin.toExpr(builder.getContext())), real);
  for (auto [index, sign] : varying) {
    Value lanes = builder.convert(emitPosition({integerLike(index, 0), index}), real);
    sum = builder.map(sign > 0 ? Kind::Add : Kind::Sub, {sum, lanes});
  }
  return sum;
}

/// The type that holds every value of the expression as it stands, if it has one of its own.
static std::optional<Element> storageOf(Expr expr) {
  if (expr.is(Kind::Read) || expr.is(Kind::Cast))
    return expr.element();
  if (expr.is(Kind::Exact))
    return storageOf(expr.operand(0));
  if (expr.is(Kind::Where))
    for (size_t branch : {1, 2})
      if (expr.operand(3 - branch).asReal() == 0.0 && expr.operand(branch).domain() == expr.domain())
        return storageOf(expr.operand(branch));
  return std::nullopt;
}

Element Emitter::factorElement(Expr lhs, Expr rhs) const {
  std::optional<Element> element = storageOf(lhs);
  bool isNarrow = element && isReal(*element) && bytesOf(*element) < 4 && realElement == Element::F32;
  return isNarrow && element == storageOf(rhs) ? *element : realElement;
}

Value Emitter::emitAs(Expr expr, Element element) {
  if (storageOf(expr) != element)
    return builder.convert(emit(expr), typeOf(element, builder.getContext()));
  if (expr.is(Kind::Read))
    return emitLoad(expr);
  if (expr.is(Kind::Where))
    return emitWhere(expr, [&](Expr branch) { return emitAs(branch, element); });
  return emitAs(expr.operand(0), element);
}

Value Emitter::emit(Expr expr, Domain domain) {
  if (expr.domain() == Domain::Int && domain == Domain::Real)
    if (Value distance = emitDistance(expr))
      return distance;
  Value value = emit(expr);
  if (domain == Domain::Bool && expr.domain() != domain) {
    Value zero = builder.constant(integerLike(expr, 0), elementTypeOf(value));
    return builder.map(Kind::Not, builder.map(Kind::Equal, {value, zero}));
  }
  return builder.convert(value, typeFor(domain));
}

Value Emitter::emit(Expr expr) {
  if (Value known = values.lookup(expr))
    return known;
  Value value = emitNode(expr);
  bind(expr, value);
  return value;
}

/// Where a nested reduction's term is not its identity.
static Expr liveWhere(const Running &running) {
  if (!running.term.is(Kind::Where))
    return {};
  if (running.term.operand(2) == running.identity())
    return running.term.operand(0);
  return running.term.operand(1) == running.identity() ? Expr::apply(Kind::Not, running.term.operand(0))
                                                       : Expr();
}

Value Emitter::emitNode(Expr expr) {
  Kind kind = expr.kind();
  Domain domain = expr.domain();
  if (expr.isConstant())
    return builder.constant(expr, typeFor(domain));
  if (isReduction(kind)) {
    Running running = {Expr(), kind, expr.body()};
    return emitReductions({.indices = SmallVector<Expr>(expr.binders()), .live = liveWhere(running)},
                          running)[0];
  }
  switch (kind) {
  case Kind::Size:
    return SizeOp::create(builder, builder.getI64Type(), expr);
  case Kind::Index:
    return emitPosition({tileAt(expr).first, extentOf(expr) > 1 ? expr : Expr()});
  case Kind::Read:
  case Kind::Cast:
    return builder.convert(emitAs(expr, expr.element()), typeFor(domain));
  case Kind::Exact:
    return emit(expr.operand(0));
  case Kind::Where:
    return emitWhere(expr, [&](Expr branch) { return emit(branch, domain); });
  case Kind::FloorDiv:
  case Kind::Mod: {
    DenseMap<Expr, Position> known;
    if (Position position = positionOf(expr, known); position.origin != expr)
      return emitPosition(position);
    break;
  }
  case Kind::Less:
  case Kind::LessEqual:
  case Kind::Equal:
    domain = std::max({Domain::Int, expr.operand(0).domain(), expr.operand(1).domain()});
    break;
  default:
    break;
  }
  return builder.map(kind, llvm::map_to_vector(expr.operands(), [&](Expr e) { return emit(e, domain); }));
}

} // namespace nautilus::tiling
