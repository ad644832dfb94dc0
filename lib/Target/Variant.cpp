// From a lowered program to what the runtime needs to know of it.
#include "nautilus/Analysis/Program.h"
#include "nautilus/Module/Limits.h"
#include "nautilus/Target/Buffers.h"
#include "nautilus/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace nautilus {

static constexpr StringLiteral kInterface = "nautilus.interface";
static constexpr StringLiteral kArgumentKinds[] = {"pointer", "stride", "size", "tensor_map"};

/// An argument is [kind, subject], then a stride's dimension or a tensor map's box and swizzle.
void setInterface(LLVM::LLVMFuncOp function, const KernelInterface &interface) {
  Builder b(function.getContext());
  SmallVector<Attribute> arguments;
  for (const KernelArgument &argument : interface.arguments) {
    SmallVector<Attribute> fields = {b.getStringAttr(kArgumentKinds[static_cast<int>(argument.kind)]),
                                     argument.subject};
    if (argument.kind == Argument::Kind::Stride)
      fields.push_back(b.getI64IntegerAttr(argument.dimension));
    if (argument.kind == Argument::Kind::TensorMap)
      fields.append({b.getDenseI64ArrayAttr(argument.box), b.getI64IntegerAttr(argument.swizzleBytes)});
    arguments.push_back(b.getArrayAttr(fields));
  }
  function->setAttr(
      kInterface,
      b.getDictionaryAttr({{"tasks", interface.tasks},
                           {"steps", interface.steps ? interface.steps : Expr::integer(b.getContext(), 1)},
                           {"arguments", b.getArrayAttr(arguments)},
                           {"threads", b.getI64IntegerAttr(interface.threads)},
                           {"scratch", b.getI64IntegerAttr(interface.scratchBytes)},
                           {"persistent", b.getBoolAttr(interface.persistent)}}));
}

static KernelInterface readInterface(DictionaryAttr attribute) {
  KernelInterface interface{.tasks = attribute.getAs<Expr>("tasks"),
                            .steps = attribute.getAs<Expr>("steps"),
                            .threads = attribute.getAs<IntegerAttr>("threads").getInt(),
                            .scratchBytes = attribute.getAs<IntegerAttr>("scratch").getInt(),
                            .persistent = attribute.getAs<BoolAttr>("persistent").getValue()};
  for (ArrayAttr fields : attribute.getAs<ArrayAttr>("arguments").getAsRange<ArrayAttr>()) {
    auto kind = llvm::find(kArgumentKinds, cast<StringAttr>(fields[0]).getValue()) - kArgumentKinds;
    KernelArgument argument{static_cast<Argument::Kind>(kind), cast<Expr>(fields[1])};
    if (argument.kind == Argument::Kind::Stride)
      argument.dimension = cast<IntegerAttr>(fields[2]).getInt();
    if (argument.kind == Argument::Kind::TensorMap) {
      llvm::append_range(argument.box, cast<DenseI64ArrayAttr>(fields[2]).asArrayRef());
      argument.swizzleBytes = cast<IntegerAttr>(fields[3]).getInt();
    }
    interface.arguments.push_back(argument);
  }
  return interface;
}

std::unique_ptr<llvm::Module> translateToLlvm(ProgramOp program, llvm::LLVMContext &context) {
  // The translation wants a builtin module, so the functions visit one.
  OwningOpRef<ModuleOp> module = ModuleOp::create(program.getLoc());
  auto &home = program.getBody()->getOperations(), &away = module->getBody()->getOperations();
  away.splice(away.end(), home);
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(*module, context, program.getSymName());
  home.splice(home.end(), away);
  return translated;
}

static LogicalResult appendTokens(Expr expr, ProgramOp program, std::vector<SizeExpr::Token> &tokens) {
  using Op = SizeExpr::Op;
  if (std::optional<int64_t> value = expr.asInteger()) {
    tokens.push_back({Op::Constant, *value});
    return success();
  }
  for (auto [position, size] : llvm::enumerate(program.getSizes()))
    if (expr.is(Kind::Size) && size.getName() == expr.label()) {
      tokens.push_back({Op::Size, static_cast<int64_t>(position)});
      return success();
    }
  if (!isElementwise(expr.kind()) || expr.domain() == Domain::Real)
    return failure();

  Expr x = expr.operand(0), y = expr.operands().back();
  auto number = [&](int64_t value) { return Expr::integer(expr.getContext(), value); };
  auto as = [&](Kind kind, ArrayRef<Expr> operands) {
    return appendTokens(Expr::apply(kind, operands), program, tokens);
  };
  auto truth = [&](Expr e) { return Expr::apply(Kind::Where, {e, number(1), number(0)}); };
  switch (expr.kind()) {
  case Kind::Neg:
    return as(Kind::Sub, {number(0), x});
  case Kind::Abs:
    return as(Kind::Max, {x, Expr::apply(Kind::Neg, x)});
  case Kind::Not:
    return as(Kind::Equal, {x, number(0)});
  case Kind::And:
    return as(Kind::Min, {truth(x), truth(y)});
  case Kind::Or:
    return as(Kind::Max, {truth(x), truth(y)});
  case Kind::Exact:
    return appendTokens(x, program, tokens);
  case Kind::Cast:
    return expr.element() == Element::I64 ? appendTokens(x, program, tokens) : failure();
  default:
    break;
  }
  static constexpr std::pair<Kind, Op> kDirect[] = {{Kind::Add, Op::Add},
                                                    {Kind::Sub, Op::Sub},
                                                    {Kind::Mul, Op::Mul},
                                                    {Kind::FloorDiv, Op::FloorDiv},
                                                    {Kind::Mod, Op::Mod},
                                                    {Kind::Min, Op::Min},
                                                    {Kind::Max, Op::Max},
                                                    {Kind::Less, Op::Less},
                                                    {Kind::Equal, Op::Equal},
                                                    {Kind::Where, Op::Where},
                                                    {Kind::LessEqual, Op::LessEqual}};
  const auto *direct = llvm::find_if(kDirect, [&](auto pair) { return expr.is(pair.first); });
  if (direct == std::end(kDirect))
    return failure();
  for (Expr operand : expr.operands())
    if (failed(appendTokens(operand, program, tokens)))
      return failure();
  tokens.push_back({direct->second});
  return success();
}

static FailureOr<SizeExpr> describeSize(Expr expr, ProgramOp program) {
  SizeExpr size;
  if (expr.treeSize() > kLongestSizeExpr || failed(appendTokens(expr, program, size.tokens)) ||
      size.tokens.size() > kLongestSizeExpr)
    return emitError(program.getLoc()) << "a size must be integer arithmetic on sizes, of at most "
                                       << kLongestSizeExpr << " terms, and " << toString(expr) << " is not";
  return size;
}

FailureOr<Buffer> describeBuffer(Expr tensor, ProgramOp program) {
  Buffer buffer{tensor.label().str(), tensor.element()};
  for (Expr extent : tensor.shape()) {
    FailureOr<SizeExpr> size = describeSize(extent, program);
    if (failed(size))
      return failure();
    buffer.shape.push_back(*size);
  }
  return buffer;
}

namespace {

/// A tensor that kernels use: its number, and the first and last launch that touch it.
struct Use {
  uint32_t buffer;
  size_t first, last;
};

/// Hands out the workspace's slots, to temporaries in the order of their first use.
class Slots {
public:
  uint32_t take(double bytes, const Use &use) {
    Slot *best = nullptr;
    // First the least growth, then the least waste.
    auto cost = [&](const Slot &slot) { return std::pair(std::max(0.0, bytes - slot.bytes), slot.bytes); };
    for (Slot &slot : slots)
      if (slot.last < use.first && (!best || cost(slot) < cost(*best)))
        best = &slot;
    if (!best)
      best = &slots.emplace_back();
    *best = {std::max(best->bytes, bytes), use.last};
    return best - slots.data();
  }

private:
  struct Slot {
    double bytes = 0;
    size_t last = 0;
  };
  SmallVector<Slot> slots;
};

} // namespace

static double typicalBytes(Expr tensor, ProgramOp program) {
  double bytes = bytesOf(tensor.element());
  for (Expr extent : tensor.shape())
    bytes *= typicalValue(extent, program);
  return bytes;
}

FailureOr<Variant> describeVariant(ProgramOp program) {
  SmallVector<Expr> buffers = exprsOf(program.getParameters());
  llvm::append_range(buffers, exprsOf(program.getOutputs()));
  const size_t external = buffers.size();

  Variant variant{.guarded = program.getAligned()};
  llvm::MapVector<Expr, Use> uses;
  auto numberOf = [&](Expr tensor) {
    size_t now = variant.launches.size();
    auto [entry, isNew] = uses.try_emplace(tensor, Use{0, now, now});
    if (isNew) {
      entry->second.buffer = llvm::find(buffers, tensor) - buffers.begin();
      if (entry->second.buffer == buffers.size())
        buffers.push_back(tensor);
    }
    entry->second.last = now;
    return entry->second.buffer;
  };

  for (auto function : program.getOps<LLVM::LLVMFuncOp>()) {
    auto attribute = function->getAttrOfType<DictionaryAttr>(kInterface);
    if (!attribute)
      continue;
    KernelInterface interface = readInterface(attribute);
    FailureOr<SizeExpr> tasks = describeSize(interface.tasks, program),
                        steps = describeSize(interface.steps, program);
    if (failed(tasks) || failed(steps))
      return failure();
    Launch launch{function.getName().str(),
                  *tasks,
                  {},
                  static_cast<uint32_t>(interface.threads),
                  static_cast<uint64_t>(interface.scratchBytes),
                  interface.persistent};
    launch.steps = *steps;
    for (const KernelArgument &from : interface.arguments) {
      Argument &to = launch.arguments.emplace_back();
      to.kind = from.kind;
      if (from.kind == Argument::Kind::Size) {
        FailureOr<SizeExpr> value = describeSize(from.subject, program);
        if (failed(value))
          return failure();
        to.value = *value;
        continue;
      }
      to.buffer = numberOf(from.subject);
      to.dimension = from.dimension;
      to.box.assign(from.box.begin(), from.box.end());
      to.swizzleBytes = from.swizzleBytes;
    }
    variant.launches.push_back(std::move(launch));
  }

  for (auto [number, tensor] : llvm::enumerate(buffers))
    // A result that is written in place is known by its input's number.
    if (Alignment alignment = alignmentOf(tensor, program);
        variant.guarded && llvm::find(buffers, tensor) == &tensor)
      variant.requirements.push_back(
          {static_cast<uint32_t>(number), alignment.contiguousRows, static_cast<uint32_t>(alignment.bytes)});

  Slots slots;
  for (const auto &[tensor, use] : uses) {
    if (use.buffer < external)
      continue;
    FailureOr<Buffer> buffer = describeBuffer(tensor, program);
    if (failed(buffer))
      return failure();
    variant.temporaries.push_back({*buffer, slots.take(typicalBytes(tensor, program), use)});
  }
  return variant;
}

} // namespace nautilus
