#include "Ptxas.h"

#include "nautilus/Target/Nvidia.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace nautilus::nvidia {

static llvm::ErrorOr<std::string> findPtxas() {
  if (auto onPath = llvm::sys::findProgramByName("ptxas"))
    return onPath;
  std::string self = fs::getMainExecutable(nullptr, nullptr);
  return llvm::sys::findProgramByName("ptxas", {llvm::sys::path::parent_path(self), "/usr/local/cuda/bin"});
}

static std::string contentsOf(const Twine &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

static void readReport(StringRef report, Variant &variant, Location where) {
  static const llvm::Regex entry("Compiling entry function '([^']*)'"), registers("Used ([0-9]+) registers"),
      spills("([0-9]+) bytes spill stores"), loss("Potential Performance Loss|setmaxnreg.* ignored");
  Launch *launch = nullptr;
  for (StringRef line : llvm::split(report, '\n')) {
    SmallVector<StringRef> match;
    if (entry.match(line, &match)) {
      auto found =
          llvm::find_if(variant.launches, [&](const Launch &each) { return each.kernel == match[1]; });
      launch = found == variant.launches.end() ? nullptr : &*found;
    } else if (launch && registers.match(line, &match)) {
      match[1].getAsInteger(10, launch->registers);
    } else if (launch && spills.match(line, &match)) {
      match[1].getAsInteger(10, launch->spillBytes);
    } else if (loss.match(line)) {
      emitWarning(where) << line;
    }
  }
}

LogicalResult runPtxas(Variant &variant, const GpuFacts &gpu, Location where) {
  llvm::ErrorOr<std::string> ptxas = findPtxas();
  if (!ptxas || variant.launches.empty())
    return success();
  SmallString<128> prefix, folder;
  llvm::sys::path::system_temp_directory(/*ErasedOnReboot=*/true, prefix);
  if (std::error_code error = fs::createUniqueDirectory(prefix + "/nautilus", folder))
    return emitError(where) << "cannot make a folder for ptxas in " << prefix << ": " << error.message()
                            << "; set TMPDIR";
  llvm::scope_exit removeFolder([&] { std::ignore = fs::remove_directories(folder); });

  std::string input = (folder + "/kernels.ptx").str(), output = (folder + "/kernels.cubin").str(),
              log = (folder + "/log").str();
  if (llvm::Error error = llvm::writeToOutput(input, [&](raw_ostream &out) {
        out << variant.assembly;
        return llvm::Error::success();
      }))
    return emitError(where) << "cannot write the PTX for ptxas: " << llvm::toString(std::move(error))
                            << "; set TMPDIR";
  std::string architecture = "-arch=" + gpu.architecture, problem;
  int status =
      llvm::sys::ExecuteAndWait(*ptxas, {*ptxas, "-v", architecture, input, "-o", output}, std::nullopt,
                                {StringRef(), StringRef(log), StringRef(log)}, 0, 0, &problem);
  std::string report = contentsOf(log);
  if (status != 0)
    return emitError(where) << *ptxas << " failed; it must be from CUDA 12.8 or later\n"
                            << problem << StringRef(report).take_front(2000);
  readReport(report, variant, where);
  variant.binary = contentsOf(output);
  return success();
}

} // namespace nautilus::nvidia

std::string nautilus::ptxasPath() {
  llvm::ErrorOr<std::string> path = nvidia::findPtxas();
  return path ? *path : "";
}
