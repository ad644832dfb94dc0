// A prefix sum is the sum inside its own chunk, plus a prefix sum of the totals of the chunks before it. So
// each element costs one chunk's terms, and every level is an ordinary parallel reduction. If there are
// rows enough to fill the device, each task walks its own and carries the total along.
#include "nautilus/Analysis/Definitions.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

constexpr int64_t kChunk = 32;
/// A level that is no longer is summed directly.
constexpr int64_t kLongestTopLevel = 256;

struct Scan {
  Definitions &definitions;
  const Definition &owner;
  ProgramOp program;
  /// The indices that the scan does not run along.
  Exprs others;
  Names names;

  Expr define(StringRef suffix, Expr index, Expr value) {
    Exprs indices = others;
    indices.push_back(index);
    return definitions.define(owner.name() + suffix, indices, value, owner.location).tensor();
  }

  Expr read(Expr tensor, Expr position) const {
    Exprs subscripts = others;
    subscripts.push_back(position);
    return Expr::read(tensor, subscripts);
  }

  bool hasRowsEnough(Expr terms) const {
    return !definitions.isRecurring(terms) &&
           typicalValue(terms.shape().back(), program) > kLongestTopLevel &&
           4 * typicalVolume(others, program) >= deviceOf(program).processors;
  }

  Expr walk(Expr terms, Expr position) {
    // With few rows a GPU waits on each step, and has arithmetic to spare.
    const Device &device = deviceOf(program);
    const int64_t width =
        device.gpu && typicalVolume(others, program) <= 4 * device.processors ? 4 * kChunk : kChunk;
    Expr chunk = Expr::index(names.fresh("chunk"), ceilDiv(terms.shape().back(), width));
    Expr within = Expr::index(names.fresh("within"), integerLike(chunk, width)),
         u = Expr::index(names.fresh("u"), within.bound());
    Expr term = promote(read(terms, chunk * width + u), Domain::Int);
    Exprs indices = others;
    indices.append({chunk, within});
    Expr sums = definitions.defineRecurrence(
        owner.name() + "_sums", indices, chunk, term.domain(), owner.location,
        [&](Expr before) {
          return before + Expr::reduce(Kind::Sum, u, where(lessEqual(u, within), term, integerLike(u, 0)));
        },
        [&](Expr before) { return before + Expr::reduce(Kind::Sum, u, term); });
    return substitute(sums, {chunk, within}, {floorDiv(position, width), modulo(position, width)});
  }

  Expr prefix(Expr tensor, Expr position, bool isFirstLevel) {
    if (isFirstLevel && hasRowsEnough(tensor))
      return walk(tensor, position);
    Expr length = tensor.shape().back();
    auto sumUpTo = [&](Expr limit, Expr base, Expr bound) {
      Expr u = Expr::index(names.fresh("u"), bound);
      Expr inside = isFirstLevel ? lessEqual(u, limit) : less(u, limit);
      return Expr::reduce(Kind::Sum, u, where(inside, read(tensor, base + u), integerLike(u, 0)));
    };
    // A dynamic length may be far above its typical value, so it always gets one level of chunks.
    int64_t longest = !isFirstLevel ? kLongestTopLevel : length.isConstant() ? 2 * kChunk : -1;
    if (typicalValue(length, program) <= longest)
      return sumUpTo(position, integerLike(position, 0), length);

    Expr width = integerLike(length, kChunk);
    Expr chunk = Expr::index(names.fresh("chunk"), ceilDiv(length, kChunk));
    Expr u = Expr::index(names.fresh("u"), width);
    Expr totals = define("_totals", chunk, Expr::reduce(Kind::Sum, u, read(tensor, chunk * kChunk + u)));
    Expr carries = define("_carries", chunk, prefix(totals, chunk, false));
    Expr own = floorDiv(position, kChunk);
    return read(carries, own) + sumUpTo(modulo(position, kChunk), own * kChunk, width);
  }
};

} // namespace

LogicalResult expandScans(ProgramOp program) {
  Definitions definitions(program);
  definitions.rewrite([&](const Definition &definition) {
    if (!definition.value.contains(Kind::Cumsum))
      return definition.value;
    return rewriteNodes(definition.value, [&](Expr node) {
      if (!node.is(Kind::Cumsum))
        return node;
      Expr binder = node.binders()[0];
      Scan scan{definitions, definition, program, freeIndicesInOrder(node.body(), definition.indices),
                interfaceNamesOf(program)};
      llvm::erase(scan.others, binder);
      forEachNode(definition.value, [&](Expr other) { scan.names.reserve(other.label()); });
      return scan.prefix(scan.define("_terms", binder, node.body()), node.upTo(), true);
    });
  });
  return success();
}

} // namespace nautilus
