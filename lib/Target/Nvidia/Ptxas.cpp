#include "Ptxas.h"

#include "../Gpu/Tools.h"

#include "nautilus/Target/Nvidia.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace nautilus::nvidia {

static std::mutex foldersMutex;
static std::vector<std::string> addedFolders;

static llvm::ErrorOr<std::string> findPtxas() {
  if (auto onPath = llvm::sys::findProgramByName("ptxas"))
    return onPath;
  std::string self = fs::getMainExecutable(nullptr, nullptr);
  SmallVector<StringRef> folders = {llvm::sys::path::parent_path(self), "/usr/local/cuda/bin"};
  std::lock_guard lock(foldersMutex);
  llvm::append_range(folders, addedFolders);
  return llvm::sys::findProgramByName("ptxas", folders);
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
  auto assemble = [&](SmallVector<StringRef> flags) -> LogicalResult {
    std::string architecture = "-arch=" + gpu.architecture;
    flags.append({"-v", architecture});
    FailureOr<ToolResult> result = runTool(*ptxas, flags, "kernels.ptx", variant.assembly, where);
    if (failed(result))
      return failure();
    if (!result->succeeded)
      return emitError(where) << *ptxas << " failed; it must be from CUDA 12.8 or later\n"
                              << StringRef(result->messages).take_front(2000);
    readReport(result->messages, variant, where);
    variant.binary = result->output;
    return success();
  };
  if (failed(assemble({})))
    return failure();
  // Left to itself, it spills a few registers to fit one more block on a processor.
  bool spillsByChoice = llvm::any_of(variant.launches, [&](const Launch &launch) {
    int64_t most = std::min<int64_t>(gpu.registersPerThread, gpu.registers / launch.threads);
    return launch.spillBytes > 0 && launch.registers + 8 <= most;
  });
  return spillsByChoice ? assemble({"--minnctapersm=1"}) : success();
}

} // namespace nautilus::nvidia

std::string nautilus::ptxasPath() {
  llvm::ErrorOr<std::string> path = nvidia::findPtxas();
  return path ? *path : "";
}

void nautilus::addPtxasFolder(std::string folder) {
  std::lock_guard lock(nvidia::foldersMutex);
  nvidia::addedFolders.push_back(std::move(folder));
}
