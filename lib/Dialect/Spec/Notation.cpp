#include "Notation.h"

#include <charconv>
#include <cmath>

using namespace mlir;

namespace nautilus {

static constexpr Infix kInfixes[] = {{"or", Kind::Or, Precedence::Or},
                                     {"and", Kind::And, Precedence::And},
                                     {"<", Kind::Less, Precedence::Comparison},
                                     {"<=", Kind::LessEqual, Precedence::Comparison},
                                     {">", Kind::Less, Precedence::Comparison, true},
                                     {">=", Kind::LessEqual, Precedence::Comparison, true},
                                     {"==", Kind::Equal, Precedence::Comparison},
                                     {"+", Kind::Add, Precedence::Sum},
                                     {"-", Kind::Sub, Precedence::Sum},
                                     {"*", Kind::Mul, Precedence::Product},
                                     {"/", Kind::Div, Precedence::Product},
                                     {"floordiv", Kind::FloorDiv, Precedence::Product},
                                     {"mod", Kind::Mod, Precedence::Product},
                                     {"**", Kind::Pow, Precedence::Power}};

static Precedence tighter(Precedence precedence) {
  return static_cast<Precedence>(static_cast<int>(precedence) + 1);
}

Precedence Infix::left() const {
  return precedence == Precedence::Comparison || kind == Kind::Pow ? tighter(precedence) : precedence;
}

Precedence Infix::right() const { return kind == Kind::Pow ? Precedence::Sign : tighter(precedence); }

std::optional<Infix> infixNamed(StringRef spelling) {
  for (const Infix &infix : kInfixes)
    if (infix.spelling == spelling)
      return infix;
  return std::nullopt;
}

std::optional<Infix> infixOf(Kind kind) {
  for (const Infix &infix : kInfixes)
    if (infix.kind == kind)
      return infix;
  return std::nullopt;
}

unsigned arityOf(Kind kind) {
  if (kind == Kind::Where || kind == Kind::Fma)
    return 3;
  return infixOf(kind) || kind == Kind::ExactDiv || kind == Kind::Min || kind == Kind::Max ? 2 : 1;
}

StringRef spellingOf(Kind kind) {
  return kind == Kind::MaxOf ? "max" : kind == Kind::MinOf ? "min" : nameOf(kind);
}

std::optional<Kind> reductionNamed(StringRef spelling) {
  for (int kind = static_cast<int>(Kind::Sum); kind <= static_cast<int>(Kind::Cumsum); ++kind)
    if (spellingOf(static_cast<Kind>(kind)) == spelling)
      return static_cast<Kind>(kind);
  return std::nullopt;
}

static Precedence precedenceOf(Expr expr) {
  if (std::optional<Infix> infix = infixOf(expr.kind()))
    return infix->precedence;
  if (expr.is(Kind::Not))
    return Precedence::Not;
  return expr.is(Kind::Neg) || std::signbit(expr.asReal().value_or(0)) ? Precedence::Sign : Precedence::Atom;
}

/// The shortest digits that read back as the same value, with the point that MLIR's lexer needs.
static std::string spellReal(double value) {
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  if (std::isfinite(value) && text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

void NotationPrinter::print(Expr expr, Precedence loosest) {
  bool enclose = precedenceOf(expr) < loosest;
  os << (enclose ? "(" : "");
  printBare(expr);
  os << (enclose ? ")" : "");
}

void NotationPrinter::printList(ArrayRef<Expr> exprs, StringRef open, StringRef close) {
  os << open;
  llvm::interleaveComma(exprs, os, [&](Expr expr) { print(expr, Precedence::Or); });
  os << close;
}

void NotationPrinter::printBare(Expr expr) {
  if (std::optional<Infix> infix = infixOf(expr.kind())) {
    print(expr.operand(0), infix->left());
    os << ' ' << spell(*infix) << ' ';
    print(expr.operand(1), infix->right());
  } else if (expr.is(Kind::Not) || expr.is(Kind::Neg)) {
    os << (expr.is(Kind::Not) ? "not " : "-");
    print(expr.operand(0), precedenceOf(expr));
  } else if (isElementwise(expr.kind())) {
    os << (expr.is(Kind::Cast) ? StringRef(nameOf(expr.element())) : nameOf(expr.kind()));
    printList(expr.operands(), "(", ")");
  } else if (isReduction(expr.kind())) {
    printReduction(expr);
  } else if (expr.is(Kind::Read)) {
    printRead(expr);
  } else if (expr.is(Kind::Int)) {
    os << *expr.asInteger();
  } else if (expr.is(Kind::Real)) {
    os << spellReal(*expr.asReal());
  } else {
    printLeaf(expr);
  }
}

void NotationPrinter::printLeaf(Expr leaf) {
  if (leaf.is(Kind::Bool))
    os << (*leaf.asInteger() ? "true" : "false");
  else if (leaf.is(Kind::Previous))
    os << "previous(" << leaf.label() << ")";
  else
    os << leaf.label();
}

void NotationPrinter::printRead(Expr read) {
  print(read.tensor(), Precedence::Atom);
  if (!read.subscripts().empty())
    printList(read.subscripts(), "[", "]");
}

void NotationPrinter::printReduction(Expr reduction) {
  os << spellingOf(reduction.kind());
  printList(reduction.binders(), "[", "]");
  SmallVector<Expr, 2> arguments = {reduction.body()};
  if (reduction.is(Kind::Cumsum) && reduction.upTo() != reduction.binders()[0])
    arguments.push_back(reduction.upTo());
  printList(arguments, "(", ")");
}

namespace {

class MessagePrinter : public NotationPrinter {
public:
  using NotationPrinter::NotationPrinter;

  void print(Expr expr, Precedence loosest) override {
    // Written out as a tree, a graph can be exponentially long.
    constexpr uint64_t kLongest = 4000;
    if (os.tell() > kLongest)
      os << "...";
    else
      NotationPrinter::print(expr.is(Kind::ExactDiv) ? Expr::apply(Kind::Div, expr.operands()) : expr,
                             loosest);
  }
};

} // namespace

std::string toString(Expr expr) {
  std::string text;
  llvm::raw_string_ostream os(text);
  MessagePrinter(os).print(expr, Precedence::Or);
  return text;
}

} // namespace nautilus
