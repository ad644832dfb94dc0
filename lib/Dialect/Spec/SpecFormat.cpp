// The assembly format of `nautilus.spec`, which is the spec language.
#include "Notation.h"
#include "Syntax.h"

#include "nautilus/Dialect/Spec/Language.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus {

/// Steps MLIR's lexer over one token of a text that the language's own has accepted.
static ParseResult skipToken(AsmParser &parser) {
  const char *ahead = parser.getCurrentLocation().getPointer();
  if (llvm::isDigit(*ahead)) {
    while (llvm::isDigit(*ahead))
      ++ahead;
    double real = 0;
    APInt integer;
    return *ahead == '.' ? parser.parseFloat(real) : *parser.parseOptionalInteger(integer);
  }
  for (auto skip :
       {&AsmParser::parseOptionalComma, &AsmParser::parseOptionalLSquare, &AsmParser::parseOptionalRSquare,
        &AsmParser::parseOptionalLParen, &AsmParser::parseOptionalRParen, &AsmParser::parseOptionalEqual,
        &AsmParser::parseOptionalPlus, &AsmParser::parseOptionalMinus, &AsmParser::parseOptionalStar,
        &AsmParser::parseOptionalSlash, &AsmParser::parseOptionalLess, &AsmParser::parseOptionalGreater,
        &AsmParser::parseOptionalColon, &AsmParser::parseOptionalLBrace, &AsmParser::parseOptionalRBrace})
    if (succeeded((parser.*skip)()))
      return success();
  StringRef word;
  return parser.parseKeyword(&word);
}

ParseResult SpecOp::parse(OpAsmParser &parser, OperationState &state) {
  StringAttr &name = state.getOrAddProperties<Properties>().sym_name;
  if (parser.parseOptionalSymbolName(name))
    return mlir::emitError(state.location, "expected the spec's name after an '@', as in '@attention'");
  std::optional<syntax::Spec> spec = syntax::parse(parser);
  if (!spec || failed(syntax::resolve(*spec, parser, state)))
    return failure();
  while (parser.getCurrentLocation().getPointer() < spec->end)
    if (skipToken(parser))
      return failure();
  return success();
}

namespace {

class SpecPrinter : public NotationPrinter {
public:
  using NotationPrinter::NotationPrinter;

  void reserve(StringRef name) { taken.insert(name); }

  void printUpdate(DefineOp line) {
    SmallVector<Expr> binders = exprsOf(line.getIndices());
    Expr element = Expr::read(line.getTensor(), exprsOf(line.getSubscriptsAttr()));
    os << "update";
    withIndices(binders, Expr::apply(Kind::Equal, {element, line.getValue()}), true, [&](Expr both) {
      printList(both.operand(0), " ", " = ");
      printList(both.operand(1), "", "");
    });
  }

  void printLine(DefineOp line) {
    if (line.getSubscripts())
      return printUpdate(line);
    if (Expr along = line.getAlongAttr()) {
      reserve(line.getTensor().label());
      os << "recur[" << unusedLike(along).label() << "] ";
    }
    os << (line.getExample() ? "example " : "") << line.getTensor().label();
    llvm::SaveAndRestore own(recurrence, line.getAlong() ? line.getTensor() : Expr());
    printScoped(exprsOf(line.getIndices()), line.getValue(), !line.getExample(), " = ", "");
    reserve(line.getTensor().label());
  }

  void print(Expr expr, Precedence loosest) override {
    std::optional<Shorthand> shorthand = abbreviate(expr);
    if (!shorthand)
      return NotationPrinter::print(expr, loosest);
    os << shorthand->name;
    if (shorthand->name == "softmax")
      return printScan(shorthand->indices[0], shorthand->operand);
    printScoped(shorthand->indices, shorthand->operand, true, "(", ")");
  }

private:
  void printLeaf(Expr leaf) override {
    if (leaf.is(Kind::Bool))
      os << (*leaf.asInteger() ? "(0 == 0)" : "(0 == 1)");
    else
      os << leaf.label();
  }

  void printScan(Expr index, Expr body) {
    printList(index, "[", "]");
    printList(body, "(", ")");
  }

  void printReduction(Expr reduction) override {
    Expr body = reduction.body(), first = reduction.binders()[0];
    if (!reduction.is(Kind::Cumsum)) {
      os << spellingOf(reduction.kind());
      return printScoped(reduction.binders(), body, true, "(", ")");
    }
    if (reduction.upTo() == first) {
      os << "cumsum";
      return printScan(first, body);
    }
    Expr index = unusedLike(first);
    Expr reached = Expr::apply(Kind::LessEqual, {index, reduction.upTo()});
    Expr zero = Expr::integer(body.getContext(), 0);
    printReduction(Expr::reduce(Kind::Sum, index,
                                Expr::apply(Kind::Where, {reached, substitute(body, first, index), zero})));
  }

  /// The IR lets an index shadow any name, and the language does not.
  Expr unusedLike(Expr index) const {
    std::string name = index.label().str();
    while (taken.contains(name))
      name += '_';
    return Expr::index(name, index.bound());
  }

  bool isBoundInferred(Expr index, Expr body) const {
    bool isUsed = false, differs = false;
    DenseSet<Expr> seen;
    auto visit = [&](auto &self, Expr node) -> void {
      if (!node.dependsOn(index) || !seen.insert(node).second)
        return;
      for (size_t i = 0; node.is(Kind::Read) && i < node.subscripts().size(); ++i) {
        isUsed |= node.subscripts()[i] == index && node.tensor() != recurrence;
        differs |= node.subscripts()[i] == index && node.tensor().shape()[i] != index.bound();
      }
      for (Expr operand : node.operands())
        self(self, operand);
    };
    visit(visit, body);
    return isUsed && !differs;
  }

  void printScoped(ArrayRef<Expr> binders, Expr body, bool needsBounds, StringRef open, StringRef close) {
    withIndices(binders, body, needsBounds, [&](Expr renamed) { printList(renamed, open, close); });
  }

  /// Prints their declarations, and hands on the body in the names that they got.
  void withIndices(ArrayRef<Expr> binders, Expr body, bool needsBounds, function_ref<void(Expr)> rest) {
    SmallVector<Expr> indices;
    for (Expr binder : binders)
      reserve(indices.emplace_back(unusedLike(binder)).label());
    body = substitute(body, binders, indices);
    for (auto [position, index] : llvm::enumerate(indices)) {
      os << (position ? ", " : "[") << index.label();
      if (needsBounds && !isBoundInferred(index, body)) {
        os << " < ";
        print(index.bound(), Precedence::Sum);
      }
    }
    os << (indices.empty() ? "" : "]");
    rest(body);
    for (Expr index : indices)
      taken.erase(index.label());
  }

  llvm::StringSet<> taken;
  /// The one being printed, whose own shape gives no index its bound.
  Expr recurrence;
};

} // namespace

void SpecOp::print(OpAsmPrinter &printer) {
  raw_ostream &os = printer.getStream();
  SpecPrinter notation(os);
  printer << ' ';
  printer.printSymbolName(getSymName());
  os << '(';
  llvm::interleaveComma(exprsOf(getParameters()), os, [&](Expr parameter) {
    os << parameter.label() << ": " << nameOf(parameter.element());
    if (!parameter.shape().empty())
      notation.printList(parameter.shape(), "[", "]");
    notation.reserve(parameter.label());
  });
  os << ')';
  for (auto [keyword, sizes] : {std::pair{"static", getStaticSizes()}, {"dynamic", getDynamicSizes()}}) {
    if (sizes.empty())
      continue;
    os << ' ' << keyword << '(';
    llvm::interleaveComma(sizes, os, [&](NamedAttribute size) {
      os << size.getName().strref();
      if (auto value = dyn_cast<IntegerAttr>(size.getValue()))
        os << " = " << value.getInt();
      notation.reserve(size.getName());
    });
    os << ')';
  }
  os << " {";
  printer.increaseIndent();
  for (DefineOp line : getBody()->getOps<DefineOp>()) {
    printer.printNewline();
    notation.printLine(line);
  }
  printer.printNewline();
  notation.printList(exprsOf(getOutputs()), "return ", "");
  printer.decreaseIndent();
  printer.printNewline();
  os << '}';
}

} // namespace nautilus
