#include "Syntax.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cstring>

using namespace mlir;

namespace nautilus::syntax {

namespace {
struct Foreign {
  StringLiteral text, advice;
};
} // namespace

/// What other languages and word processors write. A longer spelling comes before its prefixes.
static constexpr Foreign kForeign[] = {{"!=", "write 'not (a == b)'"},
                                       {"<>", "write 'not (a == b)'"},
                                       {"&&", "write 'and'"},
                                       {"&", "write 'and'"},
                                       {"||", "write 'or'"},
                                       {"|", "write 'or', or 'abs(x)' for a magnitude"},
                                       {"!", "write 'not'"},
                                       {"~", "write 'not'"},
                                       {"^", "write '**' for a power"},
                                       {"%", "write 'mod' for a remainder; names take no '%'"},
                                       {";", "leave it out: a line needs no terminator"},
                                       {"?", "write 'where(condition, a, b)'"},
                                       {"@", "write a matrix product as 'sum[k](a[m, k] * b[k, n])'"},
                                       {"#", "start a comment with '//'"},
                                       {"/*", "start a comment with '//'"},
                                       {"+=", "each name is defined once; write 'c[m] = sum[k](...)'"},
                                       {"<<", "multiply by a power of two"},
                                       {">>", "write 'floordiv' by a power of two"},
                                       {"->", "results are named by 'return', and their types are inferred"},
                                       {"...", "write out every index"},
                                       {"\\", "leave it out: an expression may continue on the next line"},
                                       {"\u00a0", "it is a no-break space; write a plain one"},
                                       {"\u2212", "write '-'"},
                                       {"\u2013", "write '-'"},
                                       {"\u00d7", "write '*'"},
                                       {"\u00b7", "write '*'"},
                                       {"\u2264", "write '<='"},
                                       {"\u2265", "write '>='"},
                                       {"\u2260", "write 'not (a == b)'"},
                                       {"\u221e", "write 'inf'"}};

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

static const char *skipWhile(const char *at, function_ref<bool(char)> accepts) {
  while (*at && accepts(*at))
    ++at;
  return at;
}

static bool startsWith(const char *at, StringRef prefix) {
  return !strncmp(at, prefix.data(), prefix.size());
}

static Token lexNumber(const char *start) {
  const char *digits = skipWhile(start, llvm::isDigit), *at = digits;
  if (*at == '.')
    at = skipWhile(at + 1, llvm::isDigit);
  if (*at == 'e' || *at == 'E') {
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    if (llvm::isDigit(*exponent))
      at = skipWhile(exponent, llvm::isDigit);
  }
  const char *end = skipWhile(at, [](char c) { return isNameCharacter(c) || c == '.'; });
  Token::Type type = end != at || *start == '.' ? Token::Invalid
                     : at == digits             ? Token::Integer
                                                : Token::Real;
  return {type, StringRef(start, end - start)};
}

static Token lex(const char *at) {
  if (!*at)
    return {Token::End, StringRef(at, 0)};
  if (llvm::isDigit(*at) || (*at == '.' && llvm::isDigit(at[1])))
    return lexNumber(at);
  if (isNameCharacter(*at))
    return {Token::Name, StringRef(at, skipWhile(at, isNameCharacter) - at)};
  for (const Foreign &foreign : kForeign)
    if (*at == foreign.text[0] && startsWith(at, foreign.text))
      return {Token::Invalid, StringRef(at, foreign.text.size())};
  for (StringRef pair : {"**", "<=", ">=", "=="})
    if (startsWith(at, pair))
      return {Token::Symbol, StringRef(at, 2)};
  if (StringRef("()[]{},:=<>+-*/").contains(*at))
    return {Token::Symbol, StringRef(at, 1)};
  return {Token::Invalid, StringRef(at, strnlen(at, llvm::getNumBytesForUTF8(*at)))};
}

std::vector<Token> tokenize(const char *at) {
  auto isInLine = [](char c) { return c != '\n' && c != '\r'; };
  auto isBlank = [](char c) { return c == ' ' || c == '\t'; };
  std::vector<Token> tokens;
  while (true) {
    at = skipWhile(at, [&](char c) { return isBlank(c) || !isInLine(c); });
    if (startsWith(at, "//")) {
      at = skipWhile(at, isInLine);
      continue;
    }
    Token &token = tokens.emplace_back(lex(at));
    at = token.text.end();
    if (token.type == Token::End || token.type == Token::Invalid || token.text == "}")
      break;
    if (const char *next = skipWhile(at, isBlank); startsWith(next, "//"))
      token.comment = StringRef(next, skipWhile(next, isInLine) - next);
  }
  tokens.push_back({Token::End, StringRef(at, 0)});
  return tokens;
}

std::string adviceFor(const Token &invalid) {
  StringRef text = invalid.text;
  for (const Foreign &foreign : kForeign)
    if (text == foreign.text)
      return llvm::formatv("'{0}' is not in the language; {1}", text, foreign.advice);
  if (text.size() > 1 && text[0] == '.')
    return llvm::formatv("a number starts with a digit; write '0{0}'", text);
  if (llvm::isDigit(text[0]))
    return llvm::formatv("'{0}' is not a number; write one like 2, 0.5 or 1e-5, and '*' for a product", text);
  if (text == ".")
    return "'.' is not in the language; call a function as 'exp(x)', and transpose by swapping subscripts";
  if (!llvm::isPrint(text[0]) && (text.size() == 1 || !llvm::json::isUTF8(text)))
    return llvm::formatv("the byte 0x{0} may appear only in a comment", llvm::toHex(text.take_front()));
  return llvm::formatv("'{0}' may appear only in a comment; a name has ASCII letters, digits and '_'", text);
}

bool isReserved(StringRef word) {
  return llvm::is_contained<StringRef>(
      {"and", "or", "not", "floordiv", "mod", "inf", "nan", "example", "return"}, word);
}

bool isName(StringRef word) {
  return !word.empty() && !llvm::isDigit(word[0]) && llvm::all_of(word, isNameCharacter) && !isReserved(word);
}

} // namespace nautilus::syntax
