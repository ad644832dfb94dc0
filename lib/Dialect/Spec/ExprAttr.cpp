// The assembly format of an expression:
//
//   #i = #nautilus.expr<index(i, S)>
//   #x = #nautilus.expr<tensor(x: f16[S, 64])>
//   #m = #nautilus.expr<state(m: real)>
//   #nautilus.expr<where(#i lt S, exp(#x[#i, 0] - previous(#m)), 0.0)>
//
// It is the language's notation, but that a bare name is a size, and that `<` and `<=` are `lt` and `le`,
// since MLIR balances the angle brackets of an attribute.
#include "Notation.h"
#include "Syntax.h"

#include "mlir/IR/DialectImplementation.h"

#include <cmath>
#include <mutex>

using namespace mlir;

namespace nautilus {
namespace {

constexpr StringLiteral kDomainNames[] = {"bool", "int", "real"};

class AttributePrinter : public NotationPrinter {
public:
  explicit AttributePrinter(AsmPrinter &printer) : NotationPrinter(printer.getStream()), printer(printer) {}

  void print(Expr expr, Precedence loosest) override {
    if (failed(printer.printAlias(expr)))
      printInPlace(expr, loosest);
  }

  void printInPlace(Expr expr, Precedence loosest) {
    // A sign in front of a number is part of it.
    if (expr.is(Kind::Neg) && expr.operand(0).isConstant())
      return printList(expr.operands(), "neg(", ")");
    NotationPrinter::print(expr, loosest);
  }

private:
  void printName(StringRef name) {
    if (syntax::isName(name) && name != "true" && name != "false")
      os << name;
    else
      printer.printString(name);
  }

  void printLeaf(Expr leaf) override {
    if (leaf.is(Kind::Bool))
      return NotationPrinter::printLeaf(leaf);
    if (leaf.is(Kind::Size))
      return printName(leaf.label());
    if (leaf.is(Kind::Previous))
      return printList(Expr::state(leaf.getContext(), leaf.label(), leaf.domain()), "previous(", ")");
    os << nameOf(leaf.kind()) << '(';
    printName(leaf.label());
    if (leaf.is(Kind::Index)) {
      os << ", ";
      print(leaf.bound(), Precedence::Or);
    } else if (leaf.is(Kind::Tensor)) {
      os << ": " << nameOf(leaf.element());
      printList(leaf.shape(), "[", "]");
    } else {
      os << ": " << kDomainNames[static_cast<size_t>(leaf.domain())];
    }
    os << ')';
  }

  void printRead(Expr read) override {
    print(read.tensor(), Precedence::Atom);
    printList(read.subscripts(), "[", "]");
  }

  StringRef spell(const Infix &infix) override {
    return infix.kind == Kind::Less ? "lt" : infix.kind == Kind::LessEqual ? "le" : infix.spelling;
  }

  AsmPrinter &printer;
};

/// Each rule returns null once it has reported an error.
class AttributeParser {
public:
  explicit AttributeParser(AsmParser &parser) : parser(parser), context(parser.getContext()) {}

  Expr operators(Precedence loosest) {
    constexpr unsigned kDeepest = 2000;
    if (++nesting > kDeepest)
      return fail(parser.getCurrentLocation(), "this expression nests too deeply");
    Expr left = prefixed();
    while (left) {
      std::optional<Infix> infix = infixAhead();
      if (!infix || infix->precedence < loosest)
        break;
      Expr right = skip(*infix) ? Expr() : operators(infix->right());
      left = right ? Expr::apply(infix->kind, {left, right}) : Expr();
    }
    --nesting;
    return left;
  }

private:
  const char *ahead() { return parser.getCurrentLocation().getPointer(); }

  Expr fail(SMLoc where, const Twine &message) {
    parser.emitError(where, message);
    return {};
  }

  std::optional<Infix> infixAhead() {
    const char *start = ahead(), *end = start;
    while (llvm::isAlnum(*end) || *end == '_')
      ++end;
    if (end == start)
      end += 1 + ((*start == '*' || *start == '=') && start[1] == *start);
    StringRef word(start, end - start);
    if (word == "<" || word == ">")
      return std::nullopt;
    return infixNamed(word == "lt" ? "<" : word == "le" ? "<=" : word);
  }

  ParseResult skip(const Infix &infix) {
    StringRef word;
    switch (infix.kind) {
    case Kind::Add:
      return parser.parsePlus();
    case Kind::Sub:
      return parser.parseMinus();
    case Kind::Mul:
      return parser.parseStar();
    case Kind::Div:
      return parser.parseSlash();
    case Kind::Pow:
      return failure(parser.parseStar() || parser.parseStar());
    case Kind::Equal:
      return failure(parser.parseEqual() || parser.parseEqual());
    default:
      return parser.parseKeyword(&word);
    }
  }

  Expr prefixed() {
    bool isNot = succeeded(parser.parseOptionalKeyword("not"));
    if (!isNot && parser.parseOptionalMinus())
      return subscripted();
    Expr operand = operators(isNot ? Precedence::Not : Precedence::Sign);
    if (!operand)
      return {};
    if (!isNot && operand.is(Kind::Int))
      return Expr::integer(context, -static_cast<uint64_t>(*operand.asInteger()));
    if (!isNot && operand.is(Kind::Real))
      return Expr::real(context, -*operand.asReal());
    return Expr::apply(isNot ? Kind::Not : Kind::Neg, operand);
  }

  ParseResult list(AsmParser::Delimiter delimiter, SmallVectorImpl<Expr> &exprs) {
    return parser.parseCommaSeparatedList(
        delimiter, [&] { return success(bool(exprs.emplace_back(operators(Precedence::Or)))); });
  }

  Expr subscripted() {
    SMLoc where = parser.getCurrentLocation();
    Expr base = atom();
    if (!base || !base.is(Kind::Tensor) || *ahead() != '[')
      return base;
    SmallVector<Expr> subscripts;
    if (list(AsmParser::Delimiter::Square, subscripts))
      return {};
    if (subscripts.size() != base.shape().size())
      return fail(where, "'" + base.label() + "' takes " + Twine(base.shape().size()) + " subscripts");
    return Expr::read(base, subscripts);
  }

  Expr number() {
    const char *end = ahead();
    while (llvm::isDigit(*end))
      ++end;
    if (double real = 0; *end == '.')
      return parser.parseFloat(real) ? Expr() : Expr::real(context, real);
    uint64_t integer = 0;
    return parser.parseInteger(integer) ? Expr() : Expr::integer(context, integer);
  }

  Expr atom() {
    SMLoc where = parser.getCurrentLocation();
    if (Expr alias; *ahead() == '#')
      return parser.parseAttribute(alias) ? Expr() : alias;
    if (llvm::isDigit(*ahead()))
      return number();
    if (succeeded(parser.parseOptionalLParen())) {
      Expr inner = operators(Precedence::Or);
      return !inner || parser.parseRParen() ? Expr() : inner;
    }
    if (std::string quoted; succeeded(parser.parseOptionalString(&quoted)))
      return Expr::size(context, quoted);
    StringRef word;
    if (parser.parseOptionalKeyword(&word))
      return fail(where, "expected an expression");
    if (*ahead() == '[')
      return reduction(word, where);
    if (*ahead() == '(')
      return word == "index" || word == "tensor" || word == "state" ? declaration(word) : call(word, where);
    if (word == "true" || word == "false")
      return Expr::boolean(context, word == "true");
    if (word == "inf" || word == "nan")
      return Expr::real(context, word == "inf" ? INFINITY : NAN);
    return Expr::size(context, word);
  }

  Expr declaration(StringRef what) {
    std::string name;
    if (parser.parseLParen() || parser.parseKeywordOrString(&name))
      return {};
    if (what == "index") {
      Expr bound = parser.parseComma() ? Expr() : operators(Precedence::Or);
      return !bound || parser.parseRParen() ? Expr() : Expr::index(name, bound);
    }
    StringRef type;
    SMLoc where;
    if (parser.parseColon() || parser.getCurrentLocation(&where) || parser.parseKeyword(&type))
      return {};
    if (what == "state") {
      const StringLiteral *domain = llvm::find(kDomainNames, type);
      if (domain == std::end(kDomainNames))
        return fail(where, "expected 'bool', 'int' or 'real'");
      return parser.parseRParen() ? Expr()
                                  : Expr::state(context, name, static_cast<Domain>(domain - kDomainNames));
    }
    std::optional<Element> element = elementNamed(type);
    if (!element)
      return fail(where, "'" + type + "' is not a type");
    SmallVector<Expr> shape;
    if (list(AsmParser::Delimiter::OptionalSquare, shape) || parser.parseRParen())
      return {};
    return Expr::tensor(context, name, *element, shape);
  }

  Expr call(StringRef name, SMLoc where) {
    SmallVector<Expr> operands;
    if (list(AsmParser::Delimiter::Paren, operands))
      return {};
    std::optional<Element> element = elementNamed(name);
    std::optional<Kind> kind = element ? Kind::Cast : kindNamed(name);
    if (!kind || name == "cast" || !(isElementwise(*kind) || kind == Kind::Previous))
      return fail(where, "'" + name + "' is not a function");
    if (operands.size() != arityOf(*kind))
      return fail(where, "'" + name + "' takes " + Twine(arityOf(*kind)) + " operands");
    if (kind != Kind::Previous)
      return element ? Expr::cast(*element, operands[0]) : Expr::apply(*kind, operands);
    if (!operands[0].is(Kind::State))
      return fail(where, "'previous' takes a state");
    return Expr::previous(context, operands[0].label(), operands[0].domain());
  }

  Expr reduction(StringRef name, SMLoc where) {
    std::optional<Kind> kind = reductionNamed(name);
    if (!kind)
      return fail(where, "'" + name + "' is not a reduction");
    SmallVector<Expr> binders, operands;
    if (list(AsmParser::Delimiter::Square, binders) || list(AsmParser::Delimiter::Paren, operands))
      return {};
    if (!llvm::all_of(binders, [](Expr binder) { return binder.is(Kind::Index); }))
      return fail(where, "a reduction runs over indices");
    if (kind == Kind::Cumsum && binders.size() == 1 && (operands.size() == 1 || operands.size() == 2))
      return Expr::cumsum(binders[0], operands[0], operands.size() == 2 ? operands[1] : binders[0]);
    if (kind == Kind::Cumsum || operands.size() != 1)
      return fail(where, "'" + name + "' has the wrong number of indices or operands");
    return Expr::reduce(*kind, binders, operands[0]);
  }

  AsmParser &parser;
  MLIRContext *context;
  unsigned nesting = 0;
};

/// Names tensors, indices and states, and cuts the rest into pieces of a line or two. A graph then prints in
/// linear space, however much of it is shared.
class Aliases : public OpAsmDialectInterface {
public:
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    auto expr = dyn_cast<Expr>(attribute);
    if (!expr)
      return AliasResult::NoAlias;
    if (isNamed(expr) && !expr.label().empty()) {
      for (char c : expr.label())
        os << (llvm::isAlnum(c) ? c : '_');
      return AliasResult::FinalAlias;
    }
    std::scoped_lock lock(mutex);
    if (lengthOf(expr) <= kLongestInPlace)
      return AliasResult::NoAlias;
    os << nameOf(expr.kind());
    return AliasResult::FinalAlias;
  }

private:
  static constexpr size_t kLongestInPlace = 48;

  static bool isNamed(Expr expr) {
    return expr.is(Kind::Tensor) || expr.is(Kind::Index) || expr.is(Kind::State);
  }

  /// In nodes, where an alias counts as one.
  size_t lengthOf(Expr expr) const {
    if (expr.treeSize() <= kLongestInPlace)
      return expr.treeSize();
    if (size_t known = lengths.lookup(expr))
      return known;
    size_t length = 1;
    for (size_t below : llvm::map_range(expr.operands(), [&](Expr operand) { return lengthOf(operand); }))
      length += below > kLongestInPlace ? 1 : below;
    return lengths[expr] = length;
  }

  mutable std::mutex mutex;
  mutable DenseMap<Expr, size_t> lengths;
};

} // namespace

void NautilusDialect::registerAliases() { addInterfaces<Aliases>(); }

Attribute NautilusDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  if (parser.parseKeyword("expr") || parser.parseLess())
    return {};
  Expr expr = AttributeParser(parser).operators(Precedence::Or);
  return !expr || parser.parseGreater() ? Expr() : expr;
}

void NautilusDialect::printAttribute(Attribute attribute, DialectAsmPrinter &printer) const {
  printer << "expr<";
  AttributePrinter(printer).printInPlace(cast<Expr>(attribute), Precedence::Or);
  printer << ">";
}

} // namespace nautilus
