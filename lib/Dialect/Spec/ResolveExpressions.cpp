// Resolves the expressions of a line.
#include "Notation.h"
#include "Resolver.h"
#include "Segments.h"

#include "nautilus/Dialect/Spec/Language.h"

#include <cmath>

using namespace mlir;

namespace nautilus::syntax {
namespace {

constexpr StringRef kFunctions[] = {"exp",   "exp2",  "expm1", "log",  "log2",  "log1p", "sqrt",
                                    "rsqrt", "sin",   "cos",   "tanh", "erf",   "abs",   "floor",
                                    "ceil",  "round", "min",   "max",  "where", "exact"};
constexpr StringRef kShorthandFunctions[] = {"sigmoid", "relu", "silu", "gelu", "softplus"};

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

Expr asCondition(Expr value) {
  return value.domain() == Domain::Bool ? value : Expr::cast(Element::I1, value);
}

} // namespace

Expr Resolver::expression(const Node &node) {
  Expr result = resolve(node);
  if (result && (result.treeSize() > kMostOperations || result.depth() > kMostDepth))
    return refuse(error(node.token) << "with its shorthand written out, this expression has more than "
                                    << kMostOperations << " operations or is more than " << kMostDepth
                                    << " deep; split it into several definitions");
  return result;
}

Expr Resolver::resolve(const Node &node) {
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

LogicalResult Resolver::resolveOperands(const Node &node, SmallVectorImpl<Expr> &operands) {
  return success(
      llvm::all_of(node.operands, [&](const Node &n) { return bool(operands.emplace_back(expression(n))); }));
}

Expr Resolver::number(const Token &token, bool isNegative) {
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

Expr Resolver::name(const Token &token) {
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

InFlightDiagnostic Resolver::wrongRank(const Token &name, Expr tensor, size_t count) {
  return error(name) << "'" << name.text << "' is " << (tensor.shape().empty() ? "a scalar" : shapeOf(tensor))
                     << " and takes " << counted(tensor.shape().size(), "subscript") << ", not " << count;
}

bool Resolver::isReadable(const Token &name, Expr tensor) {
  if (!current || !current->isExample || llvm::is_contained(parameters, tensor))
    return true;
  error(name) << "an example line reads only parameters, and '" << name.text << "' is a definition";
  return false;
}

Expr Resolver::tensorOf(const Node &read) {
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

Expr Resolver::read(const Node &node) {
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

unsigned Resolver::arityOfCall(const Node &node) {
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

Expr Resolver::call(const Node &node) {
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

bool Resolver::holdsOffsets(Expr tensor, const Token &name) {
  if (!tensor || tensor.shape().empty() || domainOf(tensor.element()) != Domain::Int)
    error(name) << "offsets are a tensor of integers, and '" << name.text << "' is not";
  else
    return isReadable(name, tensor);
  return false;
}

Expr Resolver::segment(const Node &node) {
  const Node &named = node.operands[0];
  Expr offsets = named.form == Node::Name ? findTensor(named.token.text) : Expr();
  if (!holdsOffsets(offsets, named.token))
    return {};
  if (offsets.shape().size() != 1)
    return refuse(error(named.token) << "'segment' takes offsets of one dimension, and '" << named.token.text
                                     << "' is " << shapeOf(offsets));
  Expr position = expression(node.operands[1]);
  return position ? segmentOf(offsets, position) : Expr();
}

LogicalResult Resolver::resolveSegments(ArrayRef<Binder> binders, ArrayRef<Expr> indices, Expr &inside) {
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

Expr Resolver::reduction(const Node &node) {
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

Expr Resolver::scan(const Node &node) {
  const Binder &along = node.binders[0];
  const Meaning *meaning = find(along.name.text);
  if (!meaning || !meaning->expr.is(Kind::Index) || along.bound)
    return refuse(error(along.name) << "'" << node.token.text << "' runs along an index that is already in "
                                    << "scope; declare '" << along.name.text
                                    << "', with any bound, on the left "
                                    << "of '=' or in a reduction around it");
  Expr index = meaning->expr, body = expression(node.operands[0]), inside;
  if (!body || failed(resolveSegments(along, index, inside)))
    return {};
  if (inside)
    return reduceInside(node.token.text, index, body, inside);
  return node.token.text == "cumsum" ? Expr::cumsum(index, body, index) : expand({"softmax", {index}, body});
}

Expr Resolver::prefix(const Node &node) {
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

Expr Resolver::infixes(const Node &node, ArrayRef<Token> links) {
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

} // namespace nautilus::syntax
