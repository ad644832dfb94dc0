// Resolves a spec's sizes, parameters and lines, and the ranges of their indices.
#include "Notation.h"
#include "Resolver.h"

#include "nautilus/Dialect/Spec/Language.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus::syntax {

std::string shapeOf(Expr tensor) {
  return "[" + llvm::join(llvm::map_range(tensor.shape(), [](Expr size) { return toString(size); }), ", ") +
         "]";
}

LogicalResult Resolver::run(OperationState &state) {
  if (spec.parameters.size() > kMostParameters)
    return error(spec.parameters[kMostParameters].name)
           << "a spec has at most " << kMostParameters << " parameters";
  if (spec.lines.size() > kMostDefinitions)
    return error(spec.lines[kMostDefinitions].name)
           << "a spec has at most " << kMostDefinitions << " definitions";
  for (const Size &size : spec.sizes) {
    if (failed(declare(size.name, Expr::size(context(), size.name.text))))
      return failure();
    Attribute value = size.value ? Attribute(builder.getI64IntegerAttr(*size.value)) : builder.getUnitAttr();
    (size.isDynamic ? dynamicSizes : staticSizes).append(size.name.text, value);
  }
  for (const Parameter &parameter : spec.parameters)
    if (failed(declareParameter(parameter)))
      return failure();
  builder.setInsertionPointToEnd(&state.addRegion()->emplaceBlock());
  for (const Line &line : spec.lines)
    if (failed(define(line)))
      return failure();
  for (const Token &result : spec.results)
    if (failed(addOutput(result)))
      return failure();
  for (const Line &line : spec.lines)
    if (Expr tensor = line.target ? findTensor(line.name.text) : Expr();
        llvm::is_contained(parameters, tensor) && !llvm::is_contained(outputs, tensor))
      return error(line.name) << "this writes to the parameter '" << line.name.text
                              << "', which makes it a result; return it";

  auto &properties = state.getOrAddProperties<SpecOp::Properties>();
  properties.parameters = arrayOf(context(), parameters);
  properties.outputs = arrayOf(context(), outputs);
  properties.static_sizes = staticSizes.getDictionary(context());
  properties.dynamic_sizes = dynamicSizes.getDictionary(context());
  return success();
}

const Resolver::Meaning *Resolver::find(StringRef name) const {
  const auto *found = scope.find(name);
  return found == scope.end() ? nullptr : &found->second;
}

Expr Resolver::findTensor(StringRef name) const {
  const Meaning *meaning = find(name);
  return meaning && meaning->expr && meaning->expr.is(Kind::Tensor) ? meaning->expr : Expr();
}

StringRef Resolver::describe(const Meaning &meaning) {
  if (!meaning.expr || meaning.expr.is(Kind::Index))
    return "an index";
  return meaning.expr.is(Kind::Size) ? "a size" : "a tensor";
}

LogicalResult Resolver::declare(const Token &name, Expr expr) {
  auto [entry, isNew] = scope.insert({name.text, {expr, name}});
  if (isNew)
    return success();
  InFlightDiagnostic report = error(name);
  report << "'" << name.text << "' is already " << describe(entry->second) << "; choose another name";
  report.attachNote(locate(entry->second.declaration)) << "it is declared here";
  return report;
}

Expr Resolver::undefined(const Token &name, StringRef remedy) {
  InFlightDiagnostic report = error(name);
  report << "'" << name.text << "' ";
  auto later = llvm::find_if(
      spec.lines, [&](const Line &l) { return !l.isExample && !l.target && l.name.text == name.text; });
  if (later != spec.lines.end() && &*later == current)
    return refuse(report << "is read in its own definition; a running sum is 'cumsum[t](...)', and any "
                            "other recurrence starts with 'recur[t]'");
  if (later != spec.lines.end() && !find(name.text)) {
    report << "is used before its definition";
    report.attachNote(locate(later->name)) << "move this line up";
    return {};
  }
  std::string suggested = suggestion(name.text, llvm::to_vector(scope.keys()));
  report << "is not defined" << suggested;
  if (!remedy.empty() && (suggested.empty() || name.text.size() == 1))
    report.attachNote() << remedy;
  return {};
}

LogicalResult Resolver::checkRank(const Token &name, size_t rank) {
  if (rank <= kMostRank)
    return success();
  return error(name) << "'" << name.text << "' has " << rank << " dimensions; the most is " << kMostRank;
}

LogicalResult Resolver::declareParameter(const Parameter &parameter) {
  if (failed(checkRank(parameter.name, parameter.shape.size())))
    return failure();
  SmallVector<Expr> shape;
  for (const Node &dimension : parameter.shape)
    if (!shape.emplace_back(sizeExpression(dimension)))
      return failure();
  if (parameter.element == Element::F64)
    real = Element::F64;
  parameters.push_back(Expr::tensor(context(), parameter.name.text, parameter.element, shape));
  return declare(parameter.name, parameters.back());
}

LogicalResult Resolver::define(const Line &line) {
  current = &line;
  for (const Binder &binder : line.indices)
    if (binder.within)
      return error(binder.name) << "only a reduction or a scan runs over a segment; here, mask with 'where'";
  if (line.target)
    return update(line);
  if (line.along)
    return recur(line);
  Expr tensor = line.isExample ? findTensor(line.name.text) : Expr();
  if (line.isExample && !llvm::is_contained(parameters, tensor)) {
    auto names = llvm::map_to_vector(parameters, [](Expr parameter) { return parameter.label(); });
    return error(line.name) << "an example line sets a parameter, and '" << line.name.text << "' is none"
                            << suggestion(line.name.text, names);
  }
  if (tensor && tensor.shape().size() != line.indices.size())
    return wrongRank(line.name, tensor, line.indices.size());
  SmallVector<Expr> indices;
  if (failed(checkRank(line.name, line.indices.size())) ||
      failed(bind(line.indices, line.value, tensor, indices)))
    return failure();
  Expr value = expression(line.value);
  if (!value)
    return failure();
  warnOfComments(line);
  unbind(line.indices);
  if (!tensor) {
    auto shape = llvm::map_to_vector(indices, [](Expr index) { return index.bound(); });
    tensor = Expr::tensor(context(), line.name.text, elementOfDefinition(value, real), shape);
    if (failed(declare(line.name, tensor)))
      return failure();
  }
  DefineOp::create(builder, locate(line.name), tensor, indices, value).setExample(line.isExample);
  return success();
}

LogicalResult Resolver::update(const Line &line) {
  SmallVector<Expr> indices;
  const Node both{Node::Operator, line.name, {line.value, *line.target}};
  if (failed(checkRank(line.name, line.indices.size())) || failed(bind(line.indices, both, {}, indices)))
    return failure();
  Expr element = expression(*line.target), value = element ? expression(line.value) : Expr();
  if (!value)
    return failure();
  warnOfComments(line);
  unbind(line.indices);
  updated.insert(element.tensor());
  DefineOp::create(builder, locate(line.name), element.tensor(), indices, value)
      .setSubscriptsAttr(arrayOf(context(), element.subscripts()));
  return success();
}

LogicalResult Resolver::recur(const Line &line) {
  SmallVector<Expr> indices;
  if (failed(checkRank(line.name, line.indices.size())) ||
      failed(bind(line.indices, line.value, {}, indices)))
    return failure();
  Expr *along = llvm::find_if(indices, [&](Expr index) { return index.label() == line.along->text; });
  if (along == indices.end())
    return error(*line.along) << "'" << line.along->text << "' is not an index of '" << line.name.text << "'";
  const Node *outermost = &line.value;
  while (outermost->form == Node::Call && outermost->token.text == "exact" && outermost->operands.size() == 1)
    outermost = &outermost->operands[0];
  Element element = outermost->form == Node::Call ? elementNamed(outermost->token.text).value_or(real) : real;
  Expr tensor = Expr::tensor(context(), line.name.text, element,
                             llvm::map_to_vector(indices, [](Expr index) { return index.bound(); }));
  Expr value = failed(declare(line.name, tensor)) ? Expr() : expression(line.value);
  if (!value)
    return failure();
  warnOfComments(line);
  unbind(line.indices);
  if (elementOfDefinition(value, real) != element)
    value = Expr::cast(element, value);
  DefineOp::create(builder, locate(line.name), tensor, indices, value).setAlongAttr(*along);
  return success();
}

void Resolver::warnOfComments(const Line &line) {
  for (StringRef comment : line.comments) {
    std::string text = comment.drop_front(2).str();
    std::vector<Token> tokens = tokenize(text.c_str());
    auto isValue = [&](const Token &token) {
      return token.type == Token::Integer || token.type == Token::Real || find(token.text);
    };
    auto isArithmetic = [&](const Token &token) {
      return isValue(token) || token.type == Token::Symbol || token.type == Token::End ||
             infixNamed(token.text);
    };
    if ((isValue(tokens[0]) ||
         (tokens[0].text == "(" && tokens.size() > 5 && !StringRef(text).contains(','))) &&
        llvm::all_of(tokens, isArithmetic))
      emitWarning(locate({Token::Symbol, comment}), "'//' starts a comment; write 'floordiv' to divide");
  }
}

LogicalResult Resolver::addOutput(const Token &name) {
  current = nullptr;
  const Meaning *meaning = find(name.text);
  if (!meaning)
    return success(bool(undefined(name)));
  if (!meaning->expr.is(Kind::Tensor) ||
      (llvm::is_contained(parameters, meaning->expr) && !updated.contains(meaning->expr)))
    return error(name) << "'" << name.text << "' is not a definition; to return it, define a copy";
  if (llvm::is_contained(outputs, meaning->expr))
    return error(name) << "'" << name.text << "' is returned twice";
  outputs.push_back(meaning->expr);
  return success();
}

LogicalResult Resolver::bind(ArrayRef<Binder> binders, const Node &body, Expr parameter,
                             SmallVectorImpl<Expr> &indices) {
  // A bound may declare a size, which outlives the indices. So bounds come first.
  SmallVector<Expr> bounds;
  for (const Binder &binder : binders) {
    llvm::SaveAndRestore pending(siblings, binders);
    if (!bounds.emplace_back(binder.bound ? sizeExpression(*binder.bound) : Expr()) && binder.bound)
      return failure();
  }
  for (const Binder &binder : binders) {
    if (++indicesInScope > kMostIndicesInScope)
      return error(binder.name) << "at most " << kMostIndicesInScope << " indices can be in scope at once";
    if (failed(declare(binder.name, {})))
      return failure();
  }
  for (auto [position, binder, bound] : llvm::enumerate(binders, bounds)) {
    if (parameter && bound && !isSameSize(bound, parameter.shape()[position]))
      return error(binder.name)
             << "the indices of an example line range over the parameter; leave the bound out";
    Expr extent = parameter ? parameter.shape()[position] : bound ? bound : inferBound(binder.name, body);
    if (!extent)
      return failure();
    indices.push_back(scope[binder.name.text].expr = Expr::index(binder.name.text, extent));
  }
  return success();
}

void Resolver::unbind(ArrayRef<Binder> binders) {
  for (const Binder &binder : llvm::reverse(binders))
    scope.erase(binder.name.text);
  indicesInScope -= binders.size();
}

LogicalResult Resolver::collectUses(StringRef index, const Node &node, SmallVectorImpl<Use> &uses) {
  bool isScan = node.token.text == "cumsum" || node.token.text == "softmax";
  for (const Binder &binder : node.binders)
    if (binder.name.text == index && !isScan && llvm::is_contained(kReductions, node.token.text))
      return declare(binder.name, {});
  // A recurrence's shape is what is being found.
  const bool isRead = node.form == Node::Subscript && (find(node.token.text) || !current || !current->along ||
                                                       node.token.text != current->name.text);
  Expr tensor = isRead ? tensorOf(node) : Expr();
  if (isRead && !tensor)
    return failure();
  if (node.form == Node::Call && !arityOfCall(node))
    return failure();
  for (auto [position, operand] : llvm::enumerate(node.operands)) {
    if (tensor && operand.form == Node::Name && operand.token.text == index)
      uses.push_back({tensor, position, operand.token});
    if (failed(collectUses(index, operand, uses)))
      return failure();
  }
  return success();
}

Expr Resolver::inferBound(const Token &index, const Node &body) {
  SmallVector<Use> uses;
  if (failed(collectUses(index.text, body, uses)))
    return {};
  if (uses.empty())
    return refuse(error(index) << "index '" << index.text << "' has no range, since it is never a whole "
                               << "subscript; give it a bound, as in '" << index.text << " < N'");
  const Use &first = uses.front();
  for (const Use &use : uses) {
    if (isSameSize(first.extent(), use.extent()))
      continue;
    InFlightDiagnostic report = error(use.token);
    report << "index '" << index.text << "' runs over " << toString(first.extent()) << " in '"
           << first.tensor.label() << "' but over " << toString(use.extent()) << " in '" << use.tensor.label()
           << "'";
    Diagnostic &note = report.attachNote(locate(first.token));
    note << "'" << first.tensor.label() << "' is " << shapeOf(first.tensor);
    if (use.tensor != first.tensor)
      note << " and '" << use.tensor.label() << "' is " << shapeOf(use.tensor);
    note << "; are two subscripts swapped? If not, give the index a bound, as in '" << index.text << " < "
         << toString(first.extent()) << "'";
    return {};
  }
  return first.extent();
}

Expr Resolver::sizeExpression(const Node &node) {
  llvm::SaveAndRestore declaring(declaresSizes, true);
  Expr size = expression(node);
  if (!size || (isSizeExpression(size) && size.domain() == Domain::Int))
    return size;
  return refuse(error(node.token) << "a bound or dimension is integer arithmetic on sizes alone, and '"
                                  << toString(size) << "' is not; "
                                  << (size.contains(Kind::Div) ? "divide with 'floordiv'"
                                                               : "to end a range early, mask with 'where'"));
}

LogicalResult resolve(const Spec &spec, AsmParser &diagnostics, OperationState &state) {
  return Resolver(spec, diagnostics).run(state);
}

} // namespace nautilus::syntax
