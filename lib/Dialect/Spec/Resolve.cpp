// Gives the names of a parsed spec their meaning. Each rule returns null once it has reported an error.
#include "Notation.h"
#include "Segments.h"
#include "Syntax.h"

#include "nautilus/Dialect/Spec/Language.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;

namespace nautilus::syntax {
namespace {

constexpr StringRef kFunctions[] = {"exp",   "exp2",  "expm1", "log",  "log2",  "log1p", "sqrt",
                                    "rsqrt", "sin",   "cos",   "tanh", "erf",   "abs",   "floor",
                                    "ceil",  "round", "min",   "max",  "where", "exact"};
constexpr StringRef kShorthandFunctions[] = {"sigmoid", "relu", "silu", "gelu", "softplus"};
constexpr StringRef kReductions[] = {"sum",    "prod",   "max",  "min",       "any",    "all",
                                     "argmax", "argmin", "mean", "logsumexp", "cumsum", "softmax"};

/// What other languages call a function of this one.
StringRef ownSpellingOf(StringRef function) {
  return llvm::StringSwitch<StringRef>(function)
      .Cases({"pow", "power", "square"}, "a ** b")
      .Cases({"maximum", "fmax"}, "max(a, b)")
      .Cases({"minimum", "fmin"}, "min(a, b)")
      .Cases({"clamp", "clip"}, "min(max(x, low), high)")
      .Cases({"select", "if"}, "where(condition, a, b)")
      .Cases({"float", "float32", "fp32"}, "f32(x)")
      .Cases({"half", "float16", "fp16"}, "f16(x)")
      .Cases({"int", "int64"}, "i64(x)")
      .Case("ln", "log(x)")
      .Case("swish", "silu(x)")
      .Default("");
}

std::string counted(size_t count, StringRef noun) {
  return (Twine(count) + " " + noun + (count == 1 ? "" : "s")).str();
}

std::string shapeOf(Expr tensor) {
  return "[" + llvm::join(llvm::map_range(tensor.shape(), [](Expr size) { return toString(size); }), ", ") +
         "]";
}

Expr asCondition(Expr value) {
  return value.domain() == Domain::Bool ? value : Expr::cast(Element::I1, value);
}

/// A place where an index is a whole subscript.
struct Use {
  Expr tensor;
  size_t dimension;
  Token token;

  Expr extent() const { return tensor.shape()[dimension]; }
};

class Resolver {
public:
  Resolver(const Spec &spec, AsmParser &diagnostics)
      : spec(spec), diagnostics(diagnostics), builder(diagnostics.getContext()) {}

  LogicalResult run(OperationState &state) {
    if (spec.parameters.size() > kMostParameters)
      return error(spec.parameters[kMostParameters].name)
             << "a spec has at most " << kMostParameters << " parameters";
    if (spec.lines.size() > kMostDefinitions)
      return error(spec.lines[kMostDefinitions].name)
             << "a spec has at most " << kMostDefinitions << " definitions";
    for (const Size &size : spec.sizes) {
      if (failed(declare(size.name, Expr::size(context(), size.name.text))))
        return failure();
      Attribute value =
          size.value ? Attribute(builder.getI64IntegerAttr(*size.value)) : builder.getUnitAttr();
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

private:
  struct Meaning {
    /// A Size, Tensor or Index. An index has none until its bound is known.
    Expr expr;
    Token declaration;
  };

  MLIRContext *context() const { return builder.getContext(); }
  Location locate(const Token &token) { return diagnostics.getEncodedSourceLoc(token.where()); }
  InFlightDiagnostic error(const Token &token) { return emitError(locate(token)); }
  static Expr refuse(const InFlightDiagnostic &) { return {}; }

  const Meaning *find(StringRef name) const {
    const auto *found = scope.find(name);
    return found == scope.end() ? nullptr : &found->second;
  }

  Expr findTensor(StringRef name) const {
    const Meaning *meaning = find(name);
    return meaning && meaning->expr && meaning->expr.is(Kind::Tensor) ? meaning->expr : Expr();
  }

  static StringRef describe(const Meaning &meaning) {
    if (!meaning.expr || meaning.expr.is(Kind::Index))
      return "an index";
    return meaning.expr.is(Kind::Size) ? "a size" : "a tensor";
  }

  LogicalResult declare(const Token &name, Expr expr) {
    auto [entry, isNew] = scope.insert({name.text, {expr, name}});
    if (isNew)
      return success();
    InFlightDiagnostic report = error(name);
    report << "'" << name.text << "' is already " << describe(entry->second) << "; choose another name";
    report.attachNote(locate(entry->second.declaration)) << "it is declared here";
    return report;
  }

  Expr undefined(const Token &name, StringRef remedy = "") {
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

  LogicalResult checkRank(const Token &name, size_t rank) {
    if (rank <= kMostRank)
      return success();
    return error(name) << "'" << name.text << "' has " << rank << " dimensions; the most is " << kMostRank;
  }

  LogicalResult declareParameter(const Parameter &parameter) {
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

  LogicalResult define(const Line &line) {
    current = &line;
    for (const Binder &binder : line.indices)
      if (binder.within)
        return error(binder.name)
               << "only a reduction or a scan runs over a segment; here, mask with 'where'";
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

  LogicalResult update(const Line &line) {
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

  /// Its type must be known before its value is, so it is that of a cast around the whole, or else real.
  LogicalResult recur(const Line &line) {
    SmallVector<Expr> indices;
    if (failed(checkRank(line.name, line.indices.size())) ||
        failed(bind(line.indices, line.value, {}, indices)))
      return failure();
    Expr *along = llvm::find_if(indices, [&](Expr index) { return index.label() == line.along->text; });
    if (along == indices.end())
      return error(*line.along) << "'" << line.along->text << "' is not an index of '" << line.name.text
                                << "'";
    const Node *outermost = &line.value;
    while (outermost->form == Node::Call && outermost->token.text == "exact" &&
           outermost->operands.size() == 1)
      outermost = &outermost->operands[0];
    Element element =
        outermost->form == Node::Call ? elementNamed(outermost->token.text).value_or(real) : real;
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

  /// `y[i] = x[i] // 2` is valid, but hardly what was meant.
  void warnOfComments(const Line &line) {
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

  LogicalResult addOutput(const Token &name) {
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

  /// Brings indices into scope. Those of an example line range over its `parameter`.
  LogicalResult bind(ArrayRef<Binder> binders, const Node &body, Expr parameter,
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

  void unbind(ArrayRef<Binder> binders) {
    for (const Binder &binder : llvm::reverse(binders))
      scope.erase(binder.name.text);
    indicesInScope -= binders.size();
  }

  /// Fails at a read that is wrong in itself, since that is the likely cause of a missing range.
  LogicalResult collectUses(StringRef index, const Node &node, SmallVectorImpl<Use> &uses) {
    bool isScan = node.token.text == "cumsum" || node.token.text == "softmax";
    for (const Binder &binder : node.binders)
      if (binder.name.text == index && !isScan && llvm::is_contained(kReductions, node.token.text))
        return declare(binder.name, {});
    // A recurrence's shape is what is being found.
    const bool isRead =
        node.form == Node::Subscript &&
        (find(node.token.text) || !current || !current->along || node.token.text != current->name.text);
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

  Expr inferBound(const Token &index, const Node &body) {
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
             << first.tensor.label() << "' but over " << toString(use.extent()) << " in '"
             << use.tensor.label() << "'";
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

  Expr sizeExpression(const Node &node) {
    llvm::SaveAndRestore declaring(declaresSizes, true);
    Expr size = expression(node);
    if (!size || (isSizeExpression(size) && size.domain() == Domain::Int))
      return size;
    return refuse(error(node.token) << "a bound or dimension is integer arithmetic on sizes alone, and '"
                                    << toString(size) << "' is not; "
                                    << (size.contains(Kind::Div)
                                            ? "divide with 'floordiv'"
                                            : "to end a range early, mask with 'where'"));
  }

  Expr expression(const Node &node) {
    Expr result = resolve(node);
    if (result && (result.treeSize() > kMostOperations || result.depth() > kMostDepth))
      return refuse(error(node.token) << "with its shorthand written out, this expression has more than "
                                      << kMostOperations << " operations or is more than " << kMostDepth
                                      << " deep; split it into several definitions");
    return result;
  }

  Expr resolve(const Node &node) {
    switch (node.form) {
    case Node::Number:
      return number(node.token, false);
    case Node::Name:
      return name(node.token);
    case Node::Subscript:
      return read(node);
    case Node::Call:
      return call(node);
    case Node::Reduction:
      return reduction(node);
    case Node::Operator:
      return node.operands.size() == 1 ? prefix(node) : infixes(node, node.token);
    case Node::Chain:
      return infixes(node, node.links);
    }
    llvm_unreachable("unknown form");
  }

  LogicalResult resolveOperands(const Node &node, SmallVectorImpl<Expr> &operands) {
    return success(llvm::all_of(node.operands,
                                [&](const Node &n) { return bool(operands.emplace_back(expression(n))); }));
  }

  Expr number(const Token &token, bool isNegative) {
    if (token.type == Token::Integer) {
      uint64_t magnitude = 0;
      if (token.text.getAsInteger(10, magnitude) || magnitude > uint64_t{INT64_MAX} + isNegative)
        return refuse(error(token) << "'" << token.text
                                   << "' does not fit in 64 bits; add '.0' to make it a real");
      return Expr::integer(context(), isNegative ? -magnitude : magnitude);
    }
    double value = token.text == "inf" ? INFINITY : NAN;
    if (token.type == Token::Real && (token.text.getAsDouble(value) || std::isinf(value)))
      return refuse(error(token) << "'" << token.text << "' is too large for f64; write 'inf'");
    return Expr::real(context(), isNegative ? -value : value);
  }

  Expr name(const Token &token) {
    const Meaning *meaning = find(token.text);
    if (!meaning && declaresSizes) {
      if (llvm::any_of(siblings, [&](const Binder &binder) { return binder.name.text == token.text; }))
        return refuse(error(token) << "a bound or dimension is integer arithmetic on sizes alone, and '"
                                   << token.text << "' is not; to end a range early, mask with 'where'");
      staticSizes.append(token.text, builder.getUnitAttr());
      return (scope[token.text] = {Expr::size(context(), token.text), token}).expr;
    }
    if (!meaning)
      return undefined(token,
                       "declare an index on the left of '=' or in a reduction, and a size in 'static(...)'");
    if (!meaning->expr.is(Kind::Tensor))
      return meaning->expr;
    if (!meaning->expr.shape().empty())
      return refuse(wrongRank(token, meaning->expr, 0));
    return isReadable(token, meaning->expr) ? Expr::read(meaning->expr, {}) : Expr();
  }

  InFlightDiagnostic wrongRank(const Token &name, Expr tensor, size_t count) {
    return error(name) << "'" << name.text << "' is "
                       << (tensor.shape().empty() ? "a scalar" : shapeOf(tensor)) << " and takes "
                       << counted(tensor.shape().size(), "subscript") << ", not " << count;
  }

  bool isReadable(const Token &name, Expr tensor) {
    if (!current || !current->isExample || llvm::is_contained(parameters, tensor))
      return true;
    error(name) << "an example line reads only parameters, and '" << name.text << "' is a definition";
    return false;
  }

  Expr tensorOf(const Node &read) {
    const Token &name = read.token;
    const Meaning *meaning = find(name.text);
    if (!meaning && llvm::is_contained(kReductions, name.text))
      return refuse(error(name) << "a reduction takes its operand in parentheses, as in '" << name.text
                                << "[i](x[i])'");
    if (!meaning && llvm::is_contained(kFunctions, name.text))
      return refuse(error(name) << "a function takes its argument in parentheses, as in '" << name.text
                                << "(x)'");
    if (!meaning)
      return undefined(name);
    Expr tensor = findTensor(name.text);
    if (!tensor)
      return refuse(error(name) << "'" << name.text << "' is " << describe(*meaning)
                                << " and takes no subscripts");
    if (tensor.shape().size() != read.operands.size())
      return refuse(wrongRank(name, tensor, read.operands.size()));
    return isReadable(name, tensor) ? tensor : Expr();
  }

  Expr read(const Node &node) {
    SmallVector<Expr> subscripts;
    Expr tensor = tensorOf(node);
    if (!tensor || failed(resolveOperands(node, subscripts)))
      return {};
    for (auto [written, subscript] : llvm::zip(node.operands, subscripts))
      if (subscript.domain() == Domain::Real)
        return refuse(error(written.token)
                      << "a subscript is an integer, and '" << toString(subscript) << "' is a real; "
                      << (subscript.contains(Kind::Div) ? "divide with 'floordiv'"
                                                        : "convert it with 'i64(...)'"));
    return Expr::read(tensor, subscripts);
  }

  /// Or 0, after an error, if there is no such function.
  unsigned arityOfCall(const Node &node) {
    StringRef name = node.token.text;
    if (llvm::is_contained(kFunctions, name))
      return arityOf(*kindNamed(name));
    if (elementNamed(name) || llvm::is_contained(kShorthandFunctions, name))
      return 1;
    if (name == "segment" && !findTensor(name))
      return 2;
    InFlightDiagnostic report = error(node.token) << "'" << name << "' ";
    SmallVector<StringRef> names = llvm::to_vector(kFunctions);
    llvm::append_range(names, kShorthandFunctions);
    llvm::append_range(names, kElementNames);
    if (llvm::is_contained(kReductions, name))
      report << "needs the index that it runs over, as in '" << name << "[i](x[i])'";
    else if (findTensor(name))
      report << "is a tensor; its subscripts go in square brackets";
    else if (StringRef own = ownSpellingOf(name); !own.empty())
      report << "is not a function; write '" << own << "'";
    else
      report << "is not a function" << suggestion(name, names);
    return 0;
  }

  Expr call(const Node &node) {
    StringRef name = node.token.text;
    unsigned arity = arityOfCall(node);
    if (arity && arity != node.operands.size()) {
      InFlightDiagnostic report = error(node.token);
      report << "'" << name << "' takes " << counted(arity, "argument") << ", not " << node.operands.size();
      if (node.operands.size() == 1 && reductionNamed(name))
        report << "; to reduce, name the index, as in '" << name << "[i](x[i])'";
      return {};
    }
    if (arity && name == "segment")
      return segment(node);
    SmallVector<Expr> operands;
    if (!arity || failed(resolveOperands(node, operands)))
      return {};
    if (std::optional<Element> element = elementNamed(name))
      return Expr::cast(*element, operands[0]);
    if (llvm::is_contained(kShorthandFunctions, name))
      return expand({name, {}, operands[0]});
    if (name == "where")
      operands[0] = asCondition(operands[0]);
    return Expr::apply(*kindNamed(name), operands);
  }

  bool holdsOffsets(Expr tensor, const Token &name) {
    if (!tensor || tensor.shape().empty() || domainOf(tensor.element()) != Domain::Int)
      error(name) << "offsets are a tensor of integers, and '" << name.text << "' is not";
    else
      return isReadable(name, tensor);
    return false;
  }

  Expr segment(const Node &node) {
    const Node &named = node.operands[0];
    Expr offsets = named.form == Node::Name ? findTensor(named.token.text) : Expr();
    if (!holdsOffsets(offsets, named.token))
      return {};
    if (offsets.shape().size() != 1)
      return refuse(error(named.token) << "'segment' takes offsets of one dimension, and '"
                                       << named.token.text << "' is " << shapeOf(offsets));
    Expr position = expression(node.operands[1]);
    return position ? segmentOf(offsets, position) : Expr();
  }

  /// Where each index is in its segment. It leaves `inside` null if none has one.
  LogicalResult resolveSegments(ArrayRef<Binder> binders, ArrayRef<Expr> indices, Expr &inside) {
    for (auto [binder, index] : llvm::zip_equal(binders, indices)) {
      if (!binder.within)
        continue;
      Expr first = read(*binder.within);
      if (!first || !holdsOffsets(first.tensor(), binder.within->token))
        return failure();
      if (llvm::any_of(indices, [&](Expr other) { return first.dependsOn(other); }))
        return error(binder.name)
               << "a segment cannot depend on the indices that run over it; nest two reductions";
      Expr own = isInSegment(index, first);
      inside = inside ? Expr::apply(Kind::And, {inside, own}) : own;
    }
    return success();
  }

  Expr reduction(const Node &node) {
    StringRef name = node.token.text;
    bool isScan = name == "cumsum" || name == "softmax";
    if (!llvm::is_contained(kReductions, name))
      return refuse(error(node.token) << "'" << name << "' is not a reduction"
                                      << (findTensor(name) ? "; is a '*' missing before the '('?"
                                                           : suggestion(name, kReductions)));
    if (node.operands.size() != 1)
      return refuse(error(node.token) << "'" << name << "' takes 1 argument, not " << node.operands.size());
    if (node.binders.empty() || (node.binders.size() > 1 && (isScan || name.starts_with("arg"))))
      return refuse(error(node.token) << "'" << name << "' takes " << (node.binders.empty() ? "an" : "one")
                                      << " index, not " << node.binders.size());
    if (isScan)
      return scan(node);
    SmallVector<Expr> indices;
    Expr body =
        failed(bind(node.binders, node.operands[0], {}, indices)) ? Expr() : expression(node.operands[0]);
    Expr inside;
    if (!body || failed(resolveSegments(node.binders, indices, inside)))
      return {};
    unbind(node.binders);
    std::optional<Kind> kind = reductionNamed(name);
    if (kind == Kind::Any || kind == Kind::All)
      body = asCondition(body);
    if (inside)
      return reduceInside(name, indices, body, inside);
    return kind ? Expr::reduce(*kind, indices, body) : expand({name, {indices.begin(), indices.end()}, body});
  }

  Expr scan(const Node &node) {
    const Binder &along = node.binders[0];
    const Meaning *meaning = find(along.name.text);
    if (!meaning || !meaning->expr.is(Kind::Index) || along.bound)
      return refuse(error(along.name)
                    << "'" << node.token.text << "' runs along an index that is already in "
                    << "scope; declare '" << along.name.text << "', with any bound, on the left "
                    << "of '=' or in a reduction around it");
    Expr index = meaning->expr, body = expression(node.operands[0]), inside;
    if (!body || failed(resolveSegments(along, index, inside)))
      return {};
    if (inside)
      return reduceInside(node.token.text, index, body, inside);
    return node.token.text == "cumsum" ? Expr::cumsum(index, body, index)
                                       : expand({"softmax", {index}, body});
  }

  Expr prefix(const Node &node) {
    bool isSign = node.token.text == "-";
    if (isSign && node.operands[0].form == Node::Number)
      return number(node.operands[0].token, true);
    Expr operand = expression(node.operands[0]);
    if (!operand)
      return {};
    // The negation of a number would print as that of its digits.
    if (isSign && operand.is(Kind::Int))
      return Expr::integer(context(), -static_cast<uint64_t>(*operand.asInteger()));
    if (isSign && operand.is(Kind::Real))
      return Expr::real(context(), -*operand.asReal());
    return isSign ? Expr::apply(Kind::Neg, operand) : Expr::apply(Kind::Not, asCondition(operand));
  }

  /// One operator, or the conjunction of a chain of comparisons.
  Expr infixes(const Node &node, ArrayRef<Token> links) {
    SmallVector<Expr> operands;
    if (failed(resolveOperands(node, operands)))
      return {};
    Expr result;
    for (auto [position, link] : llvm::enumerate(links)) {
      Infix infix = *infixNamed(link.text);
      Expr left = operands[position + infix.swapsOperands], right = operands[position + !infix.swapsOperands];
      Expr step = infix.precedence <= Precedence::And
                      ? Expr::apply(infix.kind, {asCondition(left), asCondition(right)})
                      : Expr::apply(infix.kind, {left, right});
      result = result ? Expr::apply(Kind::And, {result, step}) : step;
    }
    return result;
  }

  const Spec &spec;
  AsmParser &diagnostics;
  OpBuilder builder;
  llvm::MapVector<StringRef, Meaning> scope;
  NamedAttrList staticSizes, dynamicSizes;
  SmallVector<Expr> parameters, outputs;
  DenseSet<Expr> updated;
  Element real = Element::F32;
  const Line *current = nullptr;
  size_t indicesInScope = 0;
  /// In a bound or a dimension, a new name is a size, unless it is one of the indices being bound.
  bool declaresSizes = false;
  ArrayRef<Binder> siblings;
};

} // namespace

LogicalResult resolve(const Spec &spec, AsmParser &diagnostics, OperationState &state) {
  return Resolver(spec, diagnostics).run(state);
}

} // namespace nautilus::syntax
