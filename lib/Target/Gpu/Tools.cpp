#include "Tools.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace nautilus {

/// LLVM's `writeToOutput` would install signal handlers in the process.
static std::error_code write(StringRef path, StringRef contents) {
  std::error_code error;
  llvm::raw_fd_ostream out(path, error);
  if (error)
    return error;
  out << contents;
  out.close();
  error = out.error();
  out.clear_error();
  return error;
}

static std::string contentsOf(const Twine &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

FailureOr<ToolResult> runTool(StringRef program, ArrayRef<StringRef> arguments, StringRef inputName,
                              StringRef input, Location where) {
  StringRef name = llvm::sys::path::filename(program);
  SmallString<128> prefix, folder;
  llvm::sys::path::system_temp_directory(/*ErasedOnReboot=*/true, prefix);
  if (std::error_code error = fs::createUniqueDirectory(prefix + "/nautilus", folder))
    return emitError(where) << "cannot make a folder for " << name << " in " << prefix << ": "
                            << error.message() << "; set TMPDIR";
  llvm::scope_exit removeFolder([&] { std::ignore = fs::remove_directories(folder); });

  std::string source = (folder + "/" + inputName).str(), output = (folder + "/output").str(),
              log = (folder + "/log").str(), problem;
  if (std::error_code error = write(source, input))
    return emitError(where) << "cannot write the input for " << name << ": " << error.message()
                            << "; set TMPDIR";
  SmallVector<StringRef> command = {program};
  llvm::append_range(command, arguments);
  command.append({source, "-o", output});
  int status = llvm::sys::ExecuteAndWait(program, command, std::nullopt,
                                         {StringRef(), StringRef(log), StringRef(log)}, 0, 0, &problem);
  return ToolResult{status == 0, contentsOf(output), problem + contentsOf(log)};
}

} // namespace nautilus
