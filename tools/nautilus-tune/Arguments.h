#pragma once

#include "nautilus/Module/Error.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <map>
#include <vector>

namespace nautilus::tuning {

/// A command's words. Every flag takes a value. Mistakes are thrown as InputError.
class Arguments {
public:
  /// The flags are those that occur in `usage`.
  Arguments(llvm::ArrayRef<llvm::StringRef> words, llvm::StringRef usage);

  /// The one word that is no flag.
  std::string file() const;
  std::string text(llvm::StringRef flag, llvm::StringRef otherwise = "") const;
  std::string required(llvm::StringRef flag) const;
  /// From 0 up to 2^53.
  double number(llvm::StringRef flag, double otherwise) const;

  std::vector<std::string> files;

private:
  std::map<llvm::StringRef, std::string> flags;
  llvm::StringRef usage;
};

/// "-" is standard input, or standard output.
std::string readFile(llvm::StringRef path);
void writeFile(llvm::StringRef path, llvm::StringRef content);

} // namespace nautilus::tuning
