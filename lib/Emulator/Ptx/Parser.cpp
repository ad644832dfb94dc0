#include "Fault.h"
#include "Ptx/Syntax.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

namespace nautilus::emulator::syntax {
namespace {

constexpr unsigned deepestNesting = 64;
constexpr uint64_t largestVariable = 1ull << 32;

bool isWordCharacter(char c) {
  return std::isalnum(uint8_t(c)) || c == '_' || c == '$' || c == '%' || c == '.';
}

class Parser {
public:
  explicit Parser(std::string_view text) : rest(text) { advance(); }

  File parseFile() {
    File file;
    if (token != ".version")
      expected("'.version', with which PTX text starts");
    while (!token.empty()) {
      if (take(".version") || take(".address_size")) {
        advance();
      } else if (take(".target")) {
        file.target = advance();
        while (take(","))
          advance();
      } else if (take(".entry")) {
        file.entries.push_back(parseEntry());
      } else if (take(".section")) {
        while (!token.empty() && advance() != "}") {
        }
      } else if (!take(".visible") && !take(".weak") && !take(".extern") && !skipAnnotation() &&
                 !takeVariable(file.variables)) {
        expected("a kernel or a variable (functions must be inlined)");
      }
    }
    return file;
  }

private:
  std::string_view rest, token;
  unsigned line = 1;

  void skip(size_t count) {
    count = std::min(count, rest.size());
    line += std::count(rest.begin(), rest.begin() + count, '\n');
    rest.remove_prefix(count);
  }

  /// Returns the current token and moves to the next.
  std::string_view advance() {
    while (!rest.empty()) {
      if (std::isspace(uint8_t(rest[0])))
        skip(1);
      else if (rest.starts_with("//"))
        skip(rest.find('\n'));
      else if (rest.starts_with("/*"))
        skip(std::min(rest.find("*/"), rest.size()) + 2);
      else
        break;
    }
    size_t length = 0;
    while (length < rest.size() && (isWordCharacter(rest[length]) || rest.substr(length, 2) == "::"))
      length += rest[length] == ':' ? 2 : 1;
    if (rest.starts_with('"'))
      length = std::min(rest.find('"', 1), rest.size()) + 1;
    std::string_view previous = token;
    token = rest.substr(0, std::max<size_t>(length, 1));
    rest.remove_prefix(token.size());
    return previous;
  }

  [[noreturn]] void expected(const char *what) const {
    fail(Status::InvalidPtx, "PTX line %u: expected %s, found '%.*s'", line, what,
         int(std::min<size_t>(token.size(), 60)), token.data());
  }

  bool take(std::string_view text) { return token == text && (advance(), true); }

  void expect(const char *text) {
    if (!take(text))
      expected(format("'%s'", text).c_str());
  }

  bool atNumber() const { return token == "-" || (!token.empty() && std::isdigit(uint8_t(token[0]))); }

  std::string_view parseName() {
    if (token.empty() || !isWordCharacter(token[0]) || token[0] == '.' || atNumber())
      expected("a name");
    return advance();
  }

  Operand parseNumber() {
    const bool negative = take("-");
    std::string_view digits = token;
    Operand number{Operand::Integer};
    int base = 10;
    if (digits.size() > 1 && digits[0] == '0' && digits[1] != '.' && digits[1] != 'U') {
      const char prefix = char(std::tolower(digits[1]));
      number.kind = prefix == 'f' ? Operand::Single : prefix == 'd' ? Operand::Double : Operand::Integer;
      base = std::isdigit(prefix) ? 8 : prefix == 'b' ? 2 : 16;
      digits.remove_prefix(base == 8 ? 1 : 2);
    }
    if (digits.ends_with('U'))
      digits.remove_suffix(1);
    const char *end = digits.data() + digits.size();
    std::from_chars_result read;
    if (digits.find('.') != digits.npos) {
      double value = 0;
      read = std::from_chars(digits.data(), end, value);
      number = {.kind = Operand::Double, .value = std::bit_cast<uint64_t>(value)};
    } else {
      read = std::from_chars(digits.data(), end, number.value, base);
    }
    if (read.ec != std::errc() || read.ptr != end)
      expected("a number");
    advance();
    if (negative && number.kind == Operand::Integer)
      number.value = -number.value;
    else if (negative)
      number.value ^= 1ull << (number.kind == Operand::Single ? 31 : 63);
    return number;
  }

  unsigned parseCount() {
    Operand number = parseNumber();
    if (number.kind != Operand::Integer || number.value >> 31)
      expected("a count before this");
    return unsigned(number.value);
  }

  Type parseTypeName() {
    std::optional<Type> type = token.starts_with('.') ? parseType(token.substr(1)) : std::nullopt;
    if (!type)
      expected("a type");
    advance();
    return *type;
  }

  /// Line information and pragmas do not change what a kernel does.
  bool skipAnnotation() {
    if (token == ".loc" || token == ".file") {
      skip(rest.find('\n'));
      advance();
      return true;
    }
    if (!take(".pragma"))
      return false;
    advance();
    expect(";");
    return true;
  }

  Variable parseVariable(Space space) {
    Variable variable{.space = space};
    if (take(".align"))
      variable.alignment = parseCount();
    const Type type = parseTypeName();
    if (!std::has_single_bit(variable.alignment) || type == Type::Pred)
      expected("a variable of whole bytes, aligned to a power of two");
    variable.bytes = bytesOf(type);
    variable.alignment = std::max(variable.alignment, variable.bytes);
    if (take(".ptr")) { // What follows describes the memory pointed at.
      (void)(take(".global") || take(".shared") || take(".const") || take(".local"));
      if (take(".align"))
        parseCount();
    }
    variable.name = parseName();
    while (take("[")) {
      variable.dynamic = token == "]";
      variable.bytes *= variable.dynamic ? 0 : parseCount();
      if (variable.bytes > largestVariable)
        expected("a variable of at most 4 GiB");
      expect("]");
    }
    if (take("=")) {
      const bool braced = take("{");
      do {
        const uint64_t bits = parseNumber().value;
        for (unsigned byte = 0; byte < bytesOf(type); ++byte)
          variable.initialiser.push_back(uint8_t(bits >> 8 * byte));
      } while (braced && take(","));
      if (braced)
        expect("}");
      variable.bytes = std::max<uint64_t>(variable.bytes, variable.initialiser.size());
    }
    return variable;
  }

  bool takeVariable(std::vector<Variable> &variables) {
    if (take(".shared"))
      variables.push_back(parseVariable(Space::Shared));
    else if (take(".local"))
      variables.push_back(parseVariable(Space::Local));
    else if (take(".global") || take(".const"))
      variables.push_back(parseVariable(Space::Global));
    else
      return false;
    expect(";");
    return true;
  }

  Extent parseExtent() {
    Extent extent{parseCount(), 1, 1};
    for (unsigned axis = 1; axis < 3 && take(","); ++axis)
      extent[axis] = parseCount();
    return extent;
  }

  Entry parseEntry() {
    Entry entry{.name = parseName()};
    if (take("(") && !take(")")) {
      do {
        expect(".param");
        entry.parameters.push_back(parseVariable(Space::Param));
      } while (take(","));
      expect(")");
    }
    while (!take("{")) {
      if (take(".maxntid"))
        entry.bounds.mostThreads = parseExtent();
      else if (take(".reqntid"))
        entry.bounds.requiredThreads = parseExtent();
      else if (take(".reqnctapercluster"))
        entry.bounds.requiredCluster = parseExtent();
      else if (take(".minnctapersm"))
        entry.bounds.fewestBlocks = parseCount();
      else if (take(".maxnreg"))
        entry.bounds.mostRegisters = parseCount();
      else if (take(".maxclusterrank"))
        parseCount();
      else if (!take(".explicitcluster") && !skipAnnotation())
        expected("the kernel's body");
    }
    parseScope(entry, 0, 0);
    return entry;
  }

  void parseScope(Entry &entry, unsigned parent, unsigned depth) {
    if (depth > deepestNesting)
      expected("shallower nesting");
    const unsigned scope = entry.scopes.size();
    entry.scopes.push_back({parent});
    while (entry.lastLine = line, !take("}")) {
      if (take("{"))
        parseScope(entry, scope, depth + 1);
      else if (take(".reg"))
        parseRegisters(entry.scopes[scope]);
      else if (token.starts_with(".reg.")) // No space is needed before the type.
        token.remove_prefix(4), parseRegisters(entry.scopes[scope]);
      else if (!take(";") && !skipAnnotation() && !takeVariable(entry.variables))
        parseStatement(entry, scope);
    }
  }

  void parseRegisters(Scope &scope) {
    const Type type = parseTypeName();
    do {
      RegisterDeclaration &declaration = scope.registers[parseName()] = {type, 0};
      if (take("<")) {
        declaration.count = parseCount();
        expect(">");
      }
    } while (take(","));
    expect(";");
  }

  void parseStatement(Entry &entry, unsigned scope) {
    Statement statement{line, scope};
    if (take("@"))
      statement.guard = parseOperand(0);
    std::string_view word = parseName();
    if (take(":")) {
      if (!entry.scopes[scope].labels.emplace(word, entry.statements.size()).second)
        expected("no second label of this name");
      return;
    }
    for (size_t dot; (dot = word.rfind('.')) != word.npos; word = word.substr(0, dot))
      statement.modifiers.insert(statement.modifiers.begin(), word.substr(dot + 1));
    statement.opcode = word;
    if (token != ";")
      statement.operands = parseOperands(0);
    expect(";");
    entry.statements.push_back(std::move(statement));
  }

  std::vector<Operand> parseOperands(unsigned depth) {
    if (depth > 2)
      expected("a name or a number");
    std::vector<Operand> operands;
    do {
      operands.push_back(parseOperand(depth));
      if (take("|"))
        operands.back() = {.kind = Operand::Pair, .items = {operands.back(), parseOperand(depth)}};
    } while (take(","));
    return operands;
  }

  Operand parseOperand(unsigned depth) {
    if (token == "{" || token == "[") {
      const bool vector = advance() == "{";
      Operand list{.kind = vector ? Operand::Vector : Operand::Address, .items = parseOperands(depth + 1)};
      expect(vector ? "}" : "]");
      return list;
    }
    Operand operand = atNumber() ? parseNumber() : Operand{.negated = take("!"), .name = parseName()};
    while (take("+") || token == "-")
      operand.value += parseNumber().value;
    return operand;
  }
};

} // namespace

File parse(std::string_view text) { return Parser(text).parseFile(); }

} // namespace nautilus::emulator::syntax
