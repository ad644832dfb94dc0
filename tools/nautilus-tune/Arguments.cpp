#include "Arguments.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using llvm::StringRef;

namespace nautilus::tuning {

Arguments::Arguments(llvm::ArrayRef<StringRef> words, StringRef usage) : usage(usage) {
  while (!words.empty()) {
    StringRef word = words.consume_front();
    if (!word.starts_with("--")) {
      files.push_back(word.str());
      continue;
    }
    auto [flag, value] = word.split('=');
    if (!usage.contains((flag + " ").str()))
      throw InputError(llvm::formatv("there is no flag '{0}'; usage: nautilus-tune {1}", flag, usage));
    if (!word.contains('=') && words.empty())
      throw InputError(flag.str() + " needs a value");
    std::string &place = flags[flag];
    place =
        (flag == "--size" ? place + "," : "") + (word.contains('=') ? value : words.consume_front()).str();
  }
}

std::string Arguments::file() const {
  if (files.size() != 1)
    throw InputError("name one file; usage: nautilus-tune " + usage.str());
  return files.front();
}

std::string Arguments::text(StringRef flag, StringRef otherwise) const {
  auto found = flags.find(flag);
  return found == flags.end() ? otherwise.str() : found->second;
}

std::string Arguments::required(StringRef flag) const {
  if (text(flag).empty())
    throw InputError(llvm::formatv("{0} is needed; usage: nautilus-tune {1}", flag, usage));
  return text(flag);
}

double Arguments::number(StringRef flag, double otherwise) const {
  double value = otherwise;
  if (flags.contains(flag) &&
      (text(flag).empty() || !llvm::to_float(text(flag), value) || !(value >= 0 && value <= 0x1p53)))
    throw InputError(llvm::formatv("{0} takes a number from 0 up, not '{1}'", flag, text(flag)));
  return value;
}

std::string readFile(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    throw InputError("cannot read '" + path.str() + "': " + file.getError().message());
  return (*file)->getBuffer().str();
}

void writeFile(StringRef path, StringRef content) {
  if (llvm::Error error = llvm::writeToOutput(path, [&](llvm::raw_ostream &out) {
        out << content;
        return llvm::Error::success();
      }))
    throw InputError("cannot write " + llvm::toString(std::move(error)));
}

} // namespace nautilus::tuning
