// Tokens to a tree, by recursive descent. The first error moves the cursor to the end, so every rule unwinds.
#include "Notation.h"
#include "Syntax.h"

#include "nautilus/Dialect/Spec/Language.h"

using namespace mlir;

namespace nautilus::syntax {
namespace {

class Parser {
public:
  explicit Parser(AsmParser &diagnostics)
      : diagnostics(diagnostics), tokens(tokenize(diagnostics.getCurrentLocation().getPointer())) {}

  std::optional<Spec> spec() {
    Spec spec;
    list("(", ")", [&] { spec.parameters.push_back(parameter()); });
    while (at("static") || at("dynamic")) {
      bool isDynamic = take().text == "dynamic";
      list("(", ")", [&] { spec.sizes.push_back(size(isDynamic)); });
    }
    if (!accept("{"))
      expected("'static', 'dynamic' or '{'");
    while (!failed && !accept("return"))
      spec.lines.push_back(line());
    do
      spec.results.push_back(name("the name of a definition"));
    while (accept(","));
    if (!at("}") && peek().type == Token::Symbol)
      fail(peek(), "'return' takes names alone; define the value on a line of its own");
    spec.end = peek().text.end();
    expect("}");
    return failed ? std::nullopt : std::optional(std::move(spec));
  }

private:
  const Token &peek() const { return tokens[cursor]; }
  bool at(StringRef text) const { return peek().text == text; }

  Token take() {
    Token token = peek();
    cursor += token.type != Token::End;
    return token;
  }

  bool accept(StringRef text) {
    bool found = at(text);
    cursor += found;
    return found;
  }

  void expect(StringRef text) {
    if (!accept(text))
      expected("'" + text + "'");
  }

  void fail(SMLoc where, const Twine &message) {
    if (!std::exchange(failed, true))
      emitError(diagnostics.getEncodedSourceLoc(where), message);
    cursor = tokens.size() - 1;
  }

  void fail(const Token &token, const Twine &message) { fail(token.where(), message); }

  /// A comment since the start of the line that swallowed a closing bracket.
  StringRef commentMeantAsDivision() const {
    for (const Token &token : ArrayRef(tokens).slice(lineStart, cursor - lineStart)) {
      StringRef text = token.comment;
      if (endsValue(token) && text.count(')') + text.count(']') > text.count('(') + text.count('['))
        return text;
    }
    return {};
  }

  static bool endsValue(const Token &token) {
    return token.type != Token::Symbol || token.text == ")" || token.text == "]";
  }

  void expected(const Twine &what) {
    const Token &found = peek();
    if (failed)
      return;
    if (StringRef comment = commentMeantAsDivision(); !comment.empty())
      return fail(SMLoc::getFromPointer(comment.data()), "'//' starts a comment; write 'floordiv' to divide");
    if (found.type == Token::Invalid)
      return fail(found, adviceFor(found));
    if (found.type == Token::End)
      return fail(found, "expected " + what + ", but the file ends");
    StringRef advice = llvm::StringSwitch<StringRef>(found.text)
                           .Case("if", "; write 'where(condition, a, b)'")
                           .Case("=", "; is a bracket left open, or is '==' meant?")
                           .Case("[", "; subscripts share one pair of brackets, as in 'x[i, j]'")
                           .Case("div", "; write 'floordiv'")
                           .Default("");
    fail(found, "expected " + what + ", found '" + found.text + "'" + advice);
  }

  void list(StringRef open, StringRef close, function_ref<void()> item) {
    expect(open);
    while (!failed && !accept(close)) {
      item();
      if (!at(close) && !accept(","))
        expected("',' or '" + close + "'");
    }
  }

  Token name(const Twine &what) {
    if (isReserved(peek().text))
      fail(peek(), "expected " + what + ", found the reserved word '" + peek().text + "'");
    else if (peek().type != Token::Name)
      expected(what);
    return take();
  }

  Parameter parameter() {
    Parameter parameter{name("the name of a parameter"), Element::F32};
    expect(":");
    Token type = name("a type");
    if (std::optional<Element> element = elementNamed(type.text))
      parameter.element = *element;
    else
      fail(type, "'" + type.text + "' is not a type; write one of " + llvm::join(kElementNames, ", ") +
                     ", then any dimensions, as in 'f16[M, N]'");
    if (at("["))
      list("[", "]", [&] { parameter.shape.push_back(operators(Precedence::Sum)); });
    return parameter;
  }

  Size size(bool isDynamic) {
    Size size{name("the name of a size"), isDynamic};
    if (!isDynamic && (at(",") || at(")")))
      return size;
    if (!accept("="))
      expected(isDynamic ? "'=' and the size's typical value" : "'='");
    if (peek().type != Token::Integer)
      expected("a whole number from 0 up");
    if (Token value = take(); value.text.getAsInteger(10, size.value.emplace()))
      fail(value, "'" + value.text + "' does not fit in 64 bits");
    return size;
  }

  Line line() {
    if (at("}"))
      fail(peek(), "a spec ends with 'return' and the names of its results");
    size_t start = cursor;
    Line line;
    line.isExample = accept("example");
    if (at("if") && tokens[cursor + 1].text != "=" && !isDefinitionAhead())
      expected("a definition");
    if (!line.isExample && acceptOpening("update")) {
      if (at("["))
        line.indices = binders();
      line.target = target();
      line.name = line.target->token;
    } else {
      if (!line.isExample && acceptOpening("recur")) {
        expect("[");
        line.along = name("the index that the recurrence runs along");
        expect("]");
      }
      line.name = name("a definition or 'return'");
      if (at("["))
        line.indices = binders();
    }
    expect("=");
    lineStart = std::min(start, cursor);
    line.value = operators(Precedence::Or);
    for (const Token &token : ArrayRef(tokens).slice(start, cursor - start))
      if (endsValue(token) && !token.comment.empty())
        line.comments.push_back(token.comment);
    lineStart = cursor;
    return line;
  }

  /// These words are not reserved. They open a line only where a definition of that name could not stand.
  bool acceptOpening(StringRef word) {
    return at(word) && (tokens[cursor + 1].type == Token::Name || isName(afterBrackets(cursor + 1))) &&
           accept(word);
  }

  Node target() {
    Node node{Node::Subscript, name("the name of a tensor")};
    if (at("["))
      list("[", "]", [&] { append(node, nested(Precedence::Or)); });
    return node;
  }

  bool isDefinitionAhead() const { return afterBrackets(cursor + 1) == "="; }

  std::vector<Binder> binders() {
    std::vector<Binder> binders;
    list("[", "]", [&] {
      Binder &binder = binders.emplace_back(Binder{name("the name of an index")});
      if (accept("<"))
        binder.bound = nested(Precedence::Sum);
      if (accept("in"))
        binder.within = target();
      else if (at("+") || at("-") || at("*") || at("<="))
        fail(peek(), "an index is declared by its name alone, or with a bound, as in 'i < N'");
    });
    return binders;
  }

  /// The token after the square brackets that open at `position`.
  StringRef afterBrackets(size_t position) const {
    if (tokens[position].text != "[")
      return {};
    for (int depth = 0; position + 1 < tokens.size(); ++position) {
      depth += (tokens[position].text == "[") - (tokens[position].text == "]");
      if (depth == 0)
        return tokens[position + 1].text;
    }
    return {};
  }

  void append(Node &node, Node operand) {
    node.depth = std::max(node.depth, operand.depth + 1 + static_cast<unsigned>(node.links.size()));
    if (node.depth > kMostDepth)
      fail(node.token, "this expression is more than " + Twine(kMostDepth) +
                           " operations deep; split it into several definitions");
    node.operands.push_back(std::move(operand));
  }

  Node nested(Precedence loosest) {
    if (++nesting > kMostNesting)
      fail(peek(), "this expression nests more than " + Twine(kMostNesting) +
                       " deep; split it into several definitions");
    Node node = failed ? Node() : operators(loosest);
    --nesting;
    return node;
  }

  /// An expression whose operators bind at least as tightly as `loosest`.
  Node operators(Precedence loosest) {
    Node left = prefixed(loosest);
    while (std::optional<Infix> infix = infixNamed(peek().text)) {
      if (infix->precedence < loosest)
        break;
      bool isComparison = infix->precedence == Precedence::Comparison;
      Node node{isComparison ? Node::Chain : Node::Operator, peek()};
      append(node, std::move(left));
      if (isComparison) {
        while (infixNamed(peek().text).value_or(Infix{}).precedence == Precedence::Comparison) {
          node.links.push_back(take());
          append(node, operators(Precedence::Sum));
        }
      } else {
        take();
        append(node, infix->kind == Kind::Pow ? nested(Precedence::Sign) : operators(infix->right()));
      }
      left = std::move(node);
    }
    return left;
  }

  Node prefixed(Precedence loosest) {
    if (at("not") && loosest > Precedence::Not)
      fail(peek(), "'not' binds more loosely than arithmetic; put it in parentheses with its operand");
    if (!at("not") && !at("-"))
      return atom();
    Node node{Node::Operator, take()};
    append(node, nested(node.token.text == "not" ? Precedence::Not : Precedence::Sign));
    return node;
  }

  Node atom() {
    if (accept("(")) {
      Node inner = nested(Precedence::Or);
      expect(")");
      return inner;
    }
    if (peek().type == Token::Integer || peek().type == Token::Real || at("inf") || at("nan"))
      return {Node::Number, take()};
    Node node{Node::Name, name("a value")};
    auto operand = [&] { append(node, nested(Precedence::Or)); };
    if (afterBrackets(cursor) == "(") {
      node.form = Node::Reduction;
      node.binders = binders();
      list("(", ")", operand);
    } else if (at("[")) {
      node.form = Node::Subscript;
      list("[", "]", operand);
    } else if (at("(")) {
      node.form = Node::Call;
      list("(", ")", operand);
    }
    return node;
  }

  AsmParser &diagnostics;
  std::vector<Token> tokens;
  size_t cursor = 0, lineStart = 0;
  unsigned nesting = 0;
  bool failed = false;
};

} // namespace

std::optional<Spec> parse(AsmParser &diagnostics) { return Parser(diagnostics).spec(); }

} // namespace nautilus::syntax
