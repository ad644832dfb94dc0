#include "nautilus/Dialect/Spec/SpecFile.h"

#include "Syntax.h"

#include "nautilus/Dialect/Spec/Language.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;

namespace nautilus {

StringRef closestName(StringRef name, ArrayRef<StringRef> candidates) {
  // Every name of one letter is one edit from every other, so those match only in another case.
  unsigned allowed = name.size() < 2 ? 0 : name.size() < 4 ? 1 : 2;
  StringRef closest;
  unsigned least = UINT_MAX;
  for (StringRef candidate : candidates) {
    unsigned distance = name.edit_distance_insensitive(candidate, true, allowed + 1);
    bool isAnagram = distance == 2 && std::ranges::is_permutation(name, candidate);
    distance -= isAnagram;
    if (distance <= allowed && distance < least && candidate != name)
      std::tie(closest, least) = std::pair(candidate, distance);
  }
  return closest;
}

std::string syntax::suggestion(StringRef name, ArrayRef<StringRef> candidates) {
  StringRef closest = closestName(name, candidates);
  return closest.empty() ? "" : ("; did you mean '" + closest + "'?").str();
}

namespace {

/// Checks the text around the specs, where MLIR's parser would recurse without limit, or speak of things that
/// a spec's author has never met. It allows `module @name {`, `}` and `nautilus.spec ... }`.
class Outline {
public:
  Outline(StringRef text, StringRef fileName, MLIRContext *context)
      : text(text), rest(text), fileName(fileName), context(context) {}

  LogicalResult check() {
    if (size_t nul = text.find('\0'); nul != StringRef::npos) {
      rest = text.drop_front(nul);
      return error() << "this is not a text file in UTF-8; is it UTF-16, or a tensor or module?";
    }
    unsigned open = 0, specs = 0;
    for (skipSpace(); !rest.empty(); skipSpace()) {
      if (acceptWord("nautilus.spec")) {
        ++specs;
        skipPast('}');
      } else if (open && rest.consume_front("}")) {
        --open;
      } else if (open < 1 && (acceptWord("module") || acceptWord("builtin.module"))) {
        ++open;
        if (skipSpace(); rest.consume_front("@"))
          rest = rest.drop_while(isWordCharacter);
        if (skipSpace(); !rest.consume_front("{"))
          return error() << "expected '{' after 'module'";
      } else {
        return unexpected(specs);
      }
    }
    return specs ? success() : error() << "this file has no 'nautilus.spec'";
  }

private:
  static bool isWordCharacter(char c) { return llvm::isAlnum(c) || StringRef("_.$").contains(c); }

  InFlightDiagnostic error() {
    StringRef before = text.drop_back(rest.size());
    unsigned column = before.size() - (before.rfind('\n') + 1) + 1;
    return emitError(FileLineColLoc::get(context, fileName, before.count('\n') + 1, column));
  }

  LogicalResult unexpected(unsigned specs) {
    StringRef word = rest.take_while(isWordCharacter).take_front(40);
    InFlightDiagnostic report = error() << "expected 'nautilus.spec'";
    if (!word.empty())
      report << ", found '" << word << "'" << syntax::suggestion(word, {"nautilus.spec"});
    else if (rest.starts_with("#") || rest.starts_with("/*"))
      report << "; a comment starts with '//'";
    else if (rest.starts_with("```"))
      report << "; remove the Markdown fence";
    else if (specs && rest.starts_with("}"))
      report << "; this '}' closes nothing";
    return report;
  }

  bool acceptWord(StringRef word) {
    return rest.take_while(isWordCharacter) == word && rest.consume_front(word);
  }

  void skipSpace() {
    while ((rest = rest.ltrim()).starts_with("//"))
      rest = rest.drop_until([](char c) { return c == '\n' || c == '\r'; });
  }

  void skipPast(char last) {
    for (skipSpace(); !rest.empty() && !rest.consume_front(StringRef(&last, 1)); skipSpace())
      rest = rest.drop_front();
  }

  StringRef text, rest, fileName;
  MLIRContext *context;
};

} // namespace

std::string decodeText(StringRef bytes) {
  std::string text;
  ArrayRef<char> units(bytes.data(), bytes.size());
  if (!llvm::hasUTF16ByteOrderMark(units) || !llvm::convertUTF16ToUTF8String(units, text))
    text = bytes;
  return StringRef(text).starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

OwningOpRef<ModuleOp> parseSpecText(StringRef bytes, StringRef fileName, MLIRContext *context) {
  context->loadDialect<NautilusDialect>();
  const std::string text = decodeText(bytes);
  if (failed(Outline(text, fileName, context).check()))
    return {};

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, fileName), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, context);
  if (!module)
    return {};
  for (ModuleOp inner : llvm::make_early_inc_range(module->getOps<ModuleOp>())) {
    module->getBody()->getOperations().splice(inner->getIterator(), inner.getBody()->getOperations());
    inner.erase();
  }
  return failed(mlir::detail::verifySymbolTable(*module)) ? nullptr : std::move(module);
}

} // namespace nautilus
