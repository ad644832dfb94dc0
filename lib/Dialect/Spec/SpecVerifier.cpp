// Holds a spec that a program built to the rules that the parser enforces on a written one.
#include "Notation.h"
#include "Syntax.h"

#include "nautilus/Dialect/Spec/Language.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace nautilus {
namespace {

class Verifier {
public:
  explicit Verifier(SpecOp spec) : spec(spec), place(spec) {}

  LogicalResult run() {
    if (failed(declareSizes(spec.getStaticSizes(), true)) ||
        failed(declareSizes(spec.getDynamicSizes(), false)))
      return failure();
    if (spec.getParameters().size() > kMostParameters ||
        spec.getBody()->getOperations().size() > kMostDefinitions)
      return error() << "a spec has at most " << kMostParameters << " parameters and " << kMostDefinitions
                     << " definitions";
    for (Expr parameter : exprsOf(spec.getParameters())) {
      if (failed(declareTensor(parameter)))
        return failure();
      parameters.insert(parameter);
    }
    for (Operation &op : *spec.getBody()) {
      place = &op;
      auto line = dyn_cast<DefineOp>(op);
      if (!line)
        return error() << "a spec holds only definitions";
      // A line's own verifier has not run yet.
      if (failed(line.verifyInvariantsImpl()) || failed(checkLine(line)))
        return failure();
    }
    place = spec;
    if (spec.getOutputs().empty())
      return error() << "a spec returns at least one definition";
    for (Expr output : exprsOf(spec.getOutputs()))
      if ((parameters.contains(output) && !updated.erase(output)) || !tensors.erase(output))
        return error() << "the result '" << toString(output) << "' is not a definition, or is returned twice";
    if (!updated.empty())
      return error() << "a parameter that is updated must be returned";
    return success();
  }

private:
  InFlightDiagnostic error() { return emitError(place->getLoc()); }

  LogicalResult declare(StringRef name) {
    if (!syntax::isName(name))
      return error() << "'" << name << "' cannot be a name";
    return names.insert(name).second ? success() : error() << "'" << name << "' is declared twice";
  }

  LogicalResult declareSizes(DictionaryAttr sizes, bool mayLackValue) {
    for (NamedAttribute size : sizes) {
      auto value = dyn_cast<IntegerAttr>(size.getValue());
      bool isValid = value ? value.getType().isSignlessInteger(64) && value.getInt() >= 0
                           : mayLackValue && isa<UnitAttr>(size.getValue());
      if (!isValid)
        return error() << "the size '" << size.getName().strref() << "' needs an i64 from 0 up";
      if (failed(declare(size.getName())))
        return failure();
    }
    return success();
  }

  LogicalResult declareTensor(Expr tensor) {
    if (!tensor.is(Kind::Tensor))
      return error() << "'" << toString(tensor) << "' is not a tensor";
    if (tensor.shape().size() > kMostRank)
      return error() << "'" << tensor.label() << "' has more than " << kMostRank << " dimensions";
    for (Expr dimension : tensor.shape())
      if (failed(checkExtent(dimension)) || failed(checkNodes(dimension, tensors)))
        return failure();
    tensors.insert(tensor);
    return declare(tensor.label());
  }

  LogicalResult checkExtent(Expr extent) {
    if (extent.depth() <= kMostDepth && extent.domain() == Domain::Int && isSizeExpression(extent))
      return success();
    return error() << "the bound or dimension '" << toString(extent)
                   << "' is not integer arithmetic on sizes";
  }

  LogicalResult checkBinders(ArrayRef<Expr> binders) {
    llvm::SmallDenseSet<StringRef> seen;
    for (Expr binder : binders)
      if (!binder.is(Kind::Index) || !syntax::isName(binder.label()) || !seen.insert(binder.label()).second)
        return error() << "'" << toString(binder) << "' is not an index with a name of its own";
    return success();
  }

  LogicalResult checkLine(DefineOp line) {
    Expr tensor = line.getTensor(), value = line.getValue();
    SmallVector<Expr> indices = exprsOf(line.getIndices());
    if (line.getPinned() || line.getTarget() || line.getAlias() || line.getNext() ||
        line.getExample() + !!line.getAlong() + !!line.getSubscripts() > 1)
      return error() << "a line is a definition, an example, an update or a recurrence";
    if (line.getAlong() && (failed(declareTensor(tensor)) || failed(checkRecurrence(line))))
      return failure();
    if (failed(checkBinders(indices)) || failed(checkNodes(value, line.getExample() ? parameters : tensors)))
      return failure();
    for (Expr index : value.freeIndices())
      if (!llvm::is_contained(indices, index))
        return error() << "index '" << index.label() << "' is not in scope";
    if (line.getSubscripts())
      return checkUpdate(line);
    if (line.getExample() && !parameters.contains(tensor))
      return error() << "an example line sets a parameter, and '" << toString(tensor) << "' is none";
    if (!line.getExample() && !line.getAlong() && failed(declareTensor(tensor)))
      return failure();
    if (!llvm::equal(tensor.shape(), llvm::map_range(indices, [](Expr index) { return index.bound(); })))
      return error() << "the shape of '" << tensor.label() << "' is not the bounds of its indices";
    bool isDouble =
        llvm::any_of(parameters, [](Expr parameter) { return parameter.element() == Element::F64; });
    Element element = elementOfDefinition(value, isDouble ? Element::F64 : Element::F32);
    if (!line.getExample() && tensor.element() != element)
      return error() << "'" << tensor.label() << "' is " << nameOf(tensor.element()) << ", but its value is "
                     << nameOf(element) << "; end it with a cast";
    return success();
  }

  LogicalResult checkUpdate(DefineOp line) {
    Expr tensor = line.getTensor();
    if (!tensors.contains(tensor) || line.getSubscriptsAttr().size() != tensor.shape().size())
      return error() << "an update needs a tensor, and a subscript for each of its dimensions";
    Expr element = Expr::read(tensor, exprsOf(line.getSubscriptsAttr()));
    if (failed(checkNodes(element, tensors)))
      return failure();
    for (Expr index : element.freeIndices())
      if (!llvm::is_contained(line.getIndices(), index))
        return error() << "index '" << index.label() << "' is not in scope";
    for (Expr index : exprsOf(line.getIndices()))
      if (!element.dependsOn(index))
        return error() << "every point of '" << index.label() << "' would write the same element of '"
                       << tensor.label() << "'; use it in a subscript, or reduce over it";
    if (parameters.contains(tensor))
      updated.insert(tensor);
    return success();
  }

  LogicalResult checkRecurrence(DefineOp line) {
    Expr tensor = line.getTensor(), along = line.getAlongAttr();
    const size_t dimension = llvm::find(line.getIndices(), along) - line.getIndices().begin();
    if (dimension >= std::min(line.getIndices().size(), tensor.shape().size()))
      return error() << "a recurrence runs along one of its indices";
    DenseSet<Expr> recurring;
    std::string problem;
    forEachNode(line.getValue(), [&](Expr node) {
      if (node != tensor &&
          llvm::none_of(node.operands(), [&](Expr operand) { return recurring.contains(operand); }))
        return;
      recurring.insert(node);
      const std::string name = along.label().str();
      if (node.is(Kind::Read) && node.tensor() == tensor && dimension < node.subscripts().size()) {
        Expr step = node.subscripts()[dimension];
        if (!step.is(Kind::Sub) || step.operand(0) != along || step.operand(1).asInteger() < 1)
          problem = "reads only earlier steps, such as '" + name + " - 1', and not '" + toString(step) + "'";
      } else if (node.is(Kind::Argmax) || node.is(Kind::Argmin)) {
        problem = "cannot be read inside its own argmax or argmin; search it on a later line";
      } else if (isReduction(node.kind()) && llvm::is_contained(node.binders(), along)) {
        problem = "cannot be read inside a scan along '" + name + "'; scan it on a later line";
      }
    });
    return problem.empty() ? success() : error() << "the recurrence '" << tensor.label() << "' " << problem;
  }

  LogicalResult checkNodes(Expr root, const DenseSet<Expr> &readable) {
    if (root.depth() > kMostDepth || root.treeSize() > kMostOperations)
      return error() << "an expression has at most " << kMostOperations << " operations, and is at most "
                     << kMostDepth << " deep";
    if (root.is(Kind::Tensor))
      return error() << "'" << root.label() << "' is used without subscripts";
    bool isValid = true;
    forEachNode(root, [&](Expr node) { isValid = isValid && succeeded(checkNode(node, readable)); });
    return success(isValid);
  }

  LogicalResult checkNode(Expr node, const DenseSet<Expr> &readable) {
    using enum Kind;
    Kind kind = node.kind();
    if (kind == State || kind == Previous || kind == Fma || kind == ExactDiv)
      return error() << "'" << nameOf(kind) << "' is not part of the language";
    if (kind == Size && !spec.getStaticSizes().contains(node.label()) &&
        !spec.getDynamicSizes().contains(node.label()))
      return error() << "the size '" << node.label() << "' is not declared";
    if (kind == Index)
      return checkExtent(node.bound());
    for (Expr operand : node.operands().drop_front(kind == Read))
      if (operand.is(Tensor))
        return error() << "'" << operand.label() << "' is used without subscripts";
    if (kind == Read)
      return checkRead(node, readable);
    if (isElementwise(kind) && node.operands().size() != arityOf(kind))
      return error() << "'" << nameOf(kind) << "' has the wrong number of operands";
    size_t conditions =
        kind == And || kind == Or ? 2 : kind == Not || kind == Where || kind == Any || kind == All;
    for (Expr condition : node.operands().take_front(conditions))
      if (condition.domain() != Domain::Bool)
        return error() << "'" << toString(condition) << "' is not a condition; cast it to i1";
    if (!isReduction(kind))
      return success();
    if (node.binders().empty() || (node.binders().size() > 1 && kind >= Argmax))
      return error() << "'" << spellingOf(kind) << "' has the wrong number of indices";
    if (kind == Cumsum && node.upTo().domain() == Domain::Real)
      return error() << "the limit of a 'cumsum' is an integer";
    return checkBinders(node.binders());
  }

  LogicalResult checkRead(Expr read, const DenseSet<Expr> &readable) {
    if (!readable.contains(read.tensor()))
      return error() << "'" << toString(read.tensor())
                     << "' is not defined here, or has another type or shape";
    if (read.subscripts().size() != read.tensor().shape().size() ||
        llvm::any_of(read.subscripts(), [](Expr subscript) { return subscript.domain() == Domain::Real; }))
      return error() << "'" << toString(read) << "' needs an integer subscript for each dimension";
    return success();
  }

  SpecOp spec;
  Operation *place;
  llvm::StringSet<> names;
  DenseSet<Expr> parameters, tensors, updated;
};

} // namespace

LogicalResult SpecOp::verify() { return Verifier(*this).run(); }

} // namespace nautilus
