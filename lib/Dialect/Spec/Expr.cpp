#include "nautilus/Dialect/Spec/Ops.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/bit.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(nautilus::Expr)

using namespace mlir;

namespace nautilus {

static_assert(static_cast<int>(Kind::Cumsum) < 64, "the kinds that occur are kept as bits");

static Domain inferDomain(Kind kind, uint64_t payload, ArrayRef<Expr> operands) {
  auto widest = [](ArrayRef<Expr> exprs, Domain least) {
    for (Expr expr : exprs)
      least = std::max(least, expr.domain());
    return least;
  };
  using enum Kind;
  switch (kind) {
  case Bool:
  case Less:
  case LessEqual:
  case Equal:
  case And:
  case Or:
  case Not:
  case Any:
  case All:
    return Domain::Bool;
  case Int:
  case Size:
  case Index:
  case Argmax:
  case Argmin:
    return Domain::Int;
  case Tensor:
  case Cast:
    return domainOf(static_cast<Element>(payload));
  case State:
  case Previous:
    return static_cast<Domain>(payload);
  case Read:
  case Exact:
    return operands[0].domain();
  case Where:
    return widest(operands.drop_front(), Domain::Bool);
  case Add:
  case Sub:
  case Mul:
  case FloorDiv:
  case Mod:
  case Min:
  case Max:
  case Neg:
  case Abs:
    return widest(operands, Domain::Int);
  case Sum:
  case Prod:
  case MaxOf:
  case MinOf:
  case Cumsum:
    return widest(operands.take_front(), Domain::Int);
  default:
    return Domain::Real;
  }
}

static SmallVector<Expr> freeIndicesOf(Kind kind, ArrayRef<Expr> operands) {
  SmallVector<Expr> free;
  for (auto [position, operand] : llvm::enumerate(operands)) {
    bool isLimit = kind == Kind::Cumsum && position == 2;
    ArrayRef<Expr> bound;
    if (isReduction(kind) && !isLimit)
      bound = operands.drop_front().drop_back(kind == Kind::Cumsum);
    for (Expr index : operand.freeIndices())
      if (!llvm::is_contained(bound, index) && !llvm::is_contained(free, index))
        free.push_back(index);
  }
  llvm::stable_sort(free, [](Expr a, Expr b) { return a.label() < b.label(); });
  return free;
}

struct detail::ExprStorage : AttributeStorage {
  /// The payload is a constant's bits, an element type or a domain.
  using KeyTy = std::tuple<Kind, uint64_t, StringRef, ArrayRef<Expr>>;

  bool operator==(const KeyTy &key) const { return key == KeyTy(kind, payload, label, operands); }
  static llvm::hash_code hashKey(const KeyTy &key) { return llvm::hash_value(key); }

  static ExprStorage *construct(AttributeStorageAllocator &allocator, const KeyTy &key) {
    auto *node = new (allocator.allocate<ExprStorage>()) ExprStorage();
    std::tie(node->kind, node->payload, node->label, node->operands) = key;
    node->label = allocator.copyInto(node->label);
    node->operands = allocator.copyInto(node->operands);
    node->domain = inferDomain(node->kind, node->payload, node->operands);
    SmallVector<Expr> free = freeIndicesOf(node->kind, node->operands);
    if (node->kind == Kind::Index)
      free = {Expr(node)};
    node->freeIndices = allocator.copyInto(ArrayRef<Expr>(free));
    node->kinds = uint64_t{1} << static_cast<int>(node->kind);
    for (Expr operand : node->operands) {
      const auto *below = static_cast<const ExprStorage *>(Attribute(operand).getImpl());
      node->kinds |= below->kinds;
      if (node->kind == Kind::Index || node->kind == Kind::Tensor)
        continue;
      node->treeSize = llvm::SaturatingAdd(node->treeSize, below->treeSize);
      node->depth = std::max(node->depth, below->depth + 1);
    }
    return node;
  }

  Kind kind;
  Domain domain;
  uint64_t payload;
  StringRef label;
  ArrayRef<Expr> operands, freeIndices;
  uint64_t kinds;
  uint32_t treeSize = 1, depth = 1;
};

void NautilusDialect::registerExpr() { addAttributes<Expr>(); }

static Expr make(MLIRContext *context, Kind kind, uint64_t payload, StringRef label,
                 ArrayRef<Expr> operands) {
  return Expr::get(context, kind, payload, label, operands);
}

static Expr make(Kind kind, Expr first, ArrayRef<Expr> rest) {
  SmallVector<Expr> operands = {first};
  llvm::append_range(operands, rest);
  return make(first.getContext(), kind, 0, {}, operands);
}

Expr Expr::boolean(MLIRContext *context, bool value) { return make(context, Kind::Bool, value, {}, {}); }
Expr Expr::integer(MLIRContext *context, int64_t value) { return make(context, Kind::Int, value, {}, {}); }
Expr Expr::real(MLIRContext *context, double value) {
  return make(context, Kind::Real, llvm::bit_cast<uint64_t>(std::isnan(value) ? double(NAN) : value), {}, {});
}
Expr Expr::size(MLIRContext *context, StringRef name) { return make(context, Kind::Size, 0, name, {}); }
Expr Expr::index(StringRef name, Expr bound) { return make(bound.getContext(), Kind::Index, 0, name, bound); }
Expr Expr::tensor(MLIRContext *context, StringRef name, Element element, ArrayRef<Expr> shape) {
  return make(context, Kind::Tensor, static_cast<uint64_t>(element), name, shape);
}
Expr Expr::read(Expr tensor, ArrayRef<Expr> subscripts) { return make(Kind::Read, tensor, subscripts); }
Expr Expr::state(MLIRContext *context, StringRef name, Domain domain) {
  return make(context, Kind::State, static_cast<uint64_t>(domain), name, {});
}
Expr Expr::previous(MLIRContext *context, StringRef name, Domain domain) {
  return make(context, Kind::Previous, static_cast<uint64_t>(domain), name, {});
}
Expr Expr::apply(Kind kind, ArrayRef<Expr> operands) {
  return make(kind, operands[0], operands.drop_front());
}
Expr Expr::cast(Element element, Expr operand) {
  return make(operand.getContext(), Kind::Cast, static_cast<uint64_t>(element), {}, operand);
}
Expr Expr::reduce(Kind kind, ArrayRef<Expr> binders, Expr body) { return make(kind, body, binders); }
Expr Expr::cumsum(Expr binder, Expr body, Expr upTo) { return make(Kind::Cumsum, body, {binder, upTo}); }

Expr Expr::with(ArrayRef<Expr> others) const {
  return others == operands() ? *this : make(getContext(), kind(), getImpl()->payload, label(), others);
}

Kind Expr::kind() const { return getImpl()->kind; }
Domain Expr::domain() const { return getImpl()->domain; }
ArrayRef<Expr> Expr::operands() const { return getImpl()->operands; }
StringRef Expr::label() const { return getImpl()->label; }
ArrayRef<Expr> Expr::freeIndices() const { return getImpl()->freeIndices; }
bool Expr::contains(Kind kind) const { return getImpl()->kinds >> static_cast<int>(kind) & 1; }
uint32_t Expr::treeSize() const { return getImpl()->treeSize; }
uint32_t Expr::depth() const { return getImpl()->depth; }

Element Expr::element() const {
  return is(Kind::Read) ? tensor().element() : static_cast<Element>(getImpl()->payload);
}

std::optional<int64_t> Expr::asInteger() const {
  if (is(Kind::Int) || is(Kind::Bool))
    return static_cast<int64_t>(getImpl()->payload);
  return std::nullopt;
}

std::optional<double> Expr::asReal() const {
  if (is(Kind::Real))
    return llvm::bit_cast<double>(getImpl()->payload);
  return asInteger();
}

static constexpr StringLiteral kKindNames[] = {
    "bool", "int",   "real",   "size",       "index",    "tensor", "read",  "state", "previous", "add",
    "sub",  "mul",   "div",    "exact_div",  "floordiv", "mod",    "pow",   "min",   "max",      "neg",
    "abs",  "fma",   "less",   "less_equal", "equal",    "and",    "or",    "not",   "where",    "exp",
    "exp2", "expm1", "log",    "log2",       "log1p",    "sqrt",   "rsqrt", "sin",   "cos",      "tanh",
    "erf",  "floor", "ceil",   "round",      "cast",     "exact",  "sum",   "prod",  "max_of",   "min_of",
    "any",  "all",   "argmax", "argmin",     "cumsum"};
static_assert(std::size(kKindNames) == static_cast<size_t>(Kind::Cumsum) + 1);

StringRef nameOf(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

std::optional<Kind> kindNamed(StringRef name) {
  const StringLiteral *found = llvm::find(kKindNames, name);
  if (found == std::end(kKindNames))
    return std::nullopt;
  return static_cast<Kind>(found - kKindNames);
}

Domain domainOf(Element element) {
  return isReal(element) ? Domain::Real : element == Element::I1 ? Domain::Bool : Domain::Int;
}

Type typeOf(Element element, MLIRContext *context) {
  Builder b(context);
  switch (element) {
  case Element::F16:
    return b.getF16Type();
  case Element::BF16:
    return b.getBF16Type();
  case Element::F32:
    return b.getF32Type();
  case Element::F64:
    return b.getF64Type();
  case Element::F8E4M3FN:
    return b.getType<Float8E4M3FNType>();
  case Element::F8E5M2:
    return b.getType<Float8E5M2Type>();
  case Element::I1:
    return b.getI1Type();
  case Element::UI8:
    return b.getIntegerType(8, false);
  default:
    return b.getIntegerType(8 * bytesOf(element));
  }
}

std::optional<Element> elementOf(Type type) {
  for (size_t i = 0; i < kElementNames.size(); ++i)
    if (typeOf(static_cast<Element>(i), type.getContext()) == type)
      return static_cast<Element>(i);
  return std::nullopt;
}

} // namespace nautilus
