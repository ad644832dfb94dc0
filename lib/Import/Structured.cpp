// `linalg`. A result whose op has reduction loops must be `combine(itself, term)`.
#include "Importer.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus::import {

static std::optional<Kind> reductionOf(Operation *combiner) {
  const bool isCondition = combiner->getResult(0).getType().isInteger(1);
  StringRef name = combiner->getName().stripDialect();
  if (isCondition)
    return name == "ori" ? Kind::Any : name == "andi" ? std::optional(Kind::All) : std::nullopt;
  return llvm::StringSwitch<std::optional<Kind>>(name)
      .Cases({"addf", "addi"}, Kind::Sum)
      .Cases({"mulf", "muli"}, Kind::Prod)
      .Cases({"maximumf", "maxnumf", "maxsi"}, Kind::MaxOf)
      .Cases({"minimumf", "minnumf", "minsi"}, Kind::MinOf)
      .Default(std::nullopt);
}

Expr Importer::reduceResult(Operation *op, unsigned result, Expr initial, ArrayRef<Expr> binders) {
  Block &body = op->getRegion(0).front();
  ArrayRef<BlockArgument> carried = body.getArguments().take_back(op->getNumResults());
  Value yielded = body.getTerminator()->getOperand(result);
  Operation *combiner = yielded.getDefiningOp();
  auto termBeside = [&](Operation *user, Value state) {
    if (!user || user->getNumOperands() != 2 || !llvm::is_contained(user->getOperands(), state))
      return Expr();
    Expr term = scalar(user->getOperand(user->getOperand(0) == state));
    return term.contains(Kind::State) ? Expr() : term;
  };

  if (Expr term = termBeside(combiner, carried[result]); term && reductionOf(combiner)) {
    const Kind kind = *reductionOf(combiner);
    Expr identity = identityOf(kind, term.domain(), context);
    const bool skipsNan = combiner->getName().stripDialect().ends_with("numf");
    Expr total = Expr::reduce(kind, binders, skipsNan ? where(equalTo(term, term), term, identity) : term);
    if (initial.asReal() != identity.asReal() && !(skipsNan && std::isnan(initial.asReal().value_or(0))))
      total = skipsNan && !initial.isConstant() ? ignoringNan(combinerOf(kind), initial, total)
                                                : fold(combinerOf(kind), {initial, total});
    return total.domain() == Domain::Int ? wrapped(total, yielded.getType()) : total;
  }

  // The position of an extreme: select(term beats the running extreme, the loop's index, itself).
  auto select = dyn_cast_or_null<arith::SelectOp>(combiner);
  if (select && binders.size() == 1 && select.getFalseValue() == carried[result] &&
      scalar(select.getTrueValue()) == binders[0] && initial.asInteger() == 0)
    for (auto [other, state] : llvm::enumerate(carried)) {
      Operation *extreme = body.getTerminator()->getOperand(other).getDefiningOp();
      Expr term = termBeside(extreme, state);
      std::optional<Kind> kind = term ? reductionOf(extreme) : std::nullopt;
      if (kind != Kind::MaxOf && kind != Kind::MinOf)
        continue;
      Expr beats = kind == Kind::MaxOf ? less(scalar(state), term) : less(term, scalar(state));
      Tensor start = tensor(op->getOperands().take_back(carried.size())[other]);
      if (scalar(select.getCondition()) == beats &&
          start.at(freshIndices(start.shape)) == identityOf(*kind, term.domain(), context))
        return maximum(Expr::reduce(kind == Kind::MaxOf ? Kind::Argmax : Kind::Argmin, binders, term),
                       initial);
    }
  refuse(
      op,
      "its result " + Twine(result) +
          " is no sum, product, extreme or position of one; write the update as one such op on the output");
}

void Importer::importStructured(Operation *op, const Structure &structure) {
  if (!op->getNumResults())
    refuse(op, "it works on buffers; import the function before it is bufferised");
  Exprs bounds(structure.reduces.size());
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), structure.maps))
    for (auto [subscript, extent] : llvm::zip_equal(map.getResults(), values.at(operand).shape))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript)) {
        Expr &bound = bounds[loop.getPosition()];
        bound ? requireEqual(bound, extent) : void(bound = extent);
      }
  if (llvm::is_contained(bounds, Expr()))
    refuse(op, "one of its loops is no operand's dimension");
  llvm::SaveAndRestore inside(loopIndices, freshIndices(bounds));
  Exprs binders;
  for (auto [index, reduces] : llvm::zip_equal(loopIndices, structure.reduces))
    if (reduces)
      binders.push_back(index);

  auto read = [&](unsigned operand) {
    return tensor(op->getOperand(operand))
        .at(llvm::map_to_vector(structure.maps[operand].getResults(),
                                [&](AffineExpr subscript) { return applyAffine(subscript, loopIndices); }));
  };
  const unsigned firstOutput = op->getNumOperands() - op->getNumResults();
  Block &body = op->getRegion(0).front();
  for (auto [argument, operand] : llvm::zip_equal(body.getArguments(), structure.arguments))
    if (!argument.use_empty())
      setScalar(argument, operand < firstOutput || binders.empty()
                              ? read(operand)
                              : Expr::state(context, "%" + std::to_string(operand),
                                            domainOf(elementOfValue(op->getOperand(operand)))));
  SmallVector<Tensor> yielded = importBlock(body);

  for (OpResult result : op->getResults()) {
    const unsigned number = result.getResultNumber(), operand = firstOutput + number;
    const Exprs shape = tensor(op->getOperand(operand)).shape;
    try {
      // An output may keep a reduced dimension, with extent 1.
      Exprs indices = freshIndices(shape, "u");
      size_t parallel = 0;
      for (auto [index, subscript] : llvm::zip_equal(indices, structure.maps[operand].getResults()))
        if (Expr loop = applyAffine(subscript, loopIndices);
            loop.is(Kind::Index) && !llvm::is_contained(binders, loop) && !llvm::is_contained(indices, loop))
          index = loop, ++parallel;
        else if (index.bound().asInteger() != 1)
          refuse(op, "it must write each element of its output, by a permutation of its parallel loops");
      Expr value =
          binders.empty() ? yielded[number].at({}) : reduceResult(op, number, read(operand), binders);
      if (parallel + binders.size() < loopIndices.size() &&
          llvm::any_of(value.freeIndices(), [&](Expr index) { return !llvm::is_contained(indices, index); }))
        refuse(op, "it writes one element from several of its parallel loops");
      const bool isView = value.isConstant() || (value.is(Kind::Read) && value.treeSize() < 256 &&
                                                 fusion::readsOf(value).size() == 1);
      values[result] =
          isView ? Tensor{shape, [=](ArrayRef<Expr> at) { return simplify(substitute(value, indices, at)); }}
                 : define("t", indices, value, elementOfValue(result), op->getLoc());
    } catch (const Refusal &refusal) {
      values[result] = {shape, [=](ArrayRef<Expr>) -> Expr { throw refusal; }};
    }
  }
}

void Importer::importSoftmax(Operation *op) {
  if (!op->getNumResults())
    refuse(op, "it works on buffers; import the function before it is bufferised");
  const Tensor x = tensor(op->getOperand(0));
  const size_t axis = op->getAttrOfType<IntegerAttr>("dimension").getInt();
  Exprs indices = freshIndices(x.shape), rows = indices;
  rows.erase(rows.begin() + axis);
  Expr largest =
      define("m", rows, Expr::reduce(Kind::MaxOf, indices[axis], x.at(indices)), real, op->getLoc()).at(rows);
  Expr weight =
      define("p", indices, fold(Kind::Exp, x.at(indices) - largest), real, op->getLoc()).at(indices);
  Expr total = define("l", rows, Expr::reduce(Kind::Sum, indices[axis], weight), real, op->getLoc()).at(rows);
  values[op->getResult(0)] =
      define("t", indices, weight / total, elementOfValue(op->getResult(0)), op->getLoc());
}

} // namespace nautilus::import
