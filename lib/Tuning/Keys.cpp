#include "nautilus/Tuning/Keys.h"

#include "nautilus/Device/Device.h"
#include "nautilus/Module/Error.h"
#include "nautilus/Target/Nvidia.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SHA256.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>

namespace nautilus {

std::string defaultCacheFolder() {
  if (const char *given = std::getenv("NAUTILUS_CACHE_DIR"); given && *given)
    return given;
  llvm::SmallString<128> folder;
  return llvm::sys::path::cache_directory(folder) ? (folder + "/nautilus").str() : "";
}

static std::string identityOfFile(const std::string &path) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path, status))
    return "none";
  return llvm::formatv("{0} {1} {2}", path, status.getSize(),
                       status.getLastModificationTime().time_since_epoch().count());
}

/// The linker's hash of the program or library that holds this code; failing that, its file's date.
static std::string buildHolding(uintptr_t code) {
  std::pair<uintptr_t, std::string> query(code, "");
  auto visit = [](dl_phdr_info *object, size_t, void *data) {
    auto &[address, build] = *static_cast<decltype(query) *>(data);
    llvm::ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
    if (llvm::none_of(segments, [&](const ElfW(Phdr) & segment) {
          return segment.p_type == PT_LOAD && address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz;
        }))
      return 0;
    build = identityOfFile(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe");
    for (const ElfW(Phdr) &segment : segments)
      for (size_t at = 0; segment.p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
        const char *notes = reinterpret_cast<const char *>(object->dlpi_addr + segment.p_vaddr);
        const auto &note = *reinterpret_cast<const ElfW(Nhdr) *>(notes + at);
        size_t alignment = std::max<size_t>(4, segment.p_align);
        size_t content = llvm::alignTo(at + sizeof(note) + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && llvm::StringRef(notes + at + sizeof(note), 3) == "GNU")
          build = llvm::toHex(llvm::StringRef(notes + content, note.n_descsz));
        at = llvm::alignTo(content + note.n_descsz, alignment);
      }
    return 1;
  };
  dl_iterate_phdr(visit, &query);
  return query.second;
}

static std::string describe(const Device &device) {
  std::string text = llvm::formatv("{0} {1} {2} {3}", device.name, device.processors, device.lastCacheBytes,
                                   device.rowAlignment);
  if (const auto &cpu = device.cpu)
    text += llvm::formatv(" {0} {1} {2} {3} {4}", cpu->triple, cpu->model, cpu->features, cpu->l1Bytes,
                          cpu->l2Bytes);
  if (const auto &gpu = device.gpu)
    text += llvm::formatv(" {0} {1} {2}", gpu->architecture, gpu->sharedBytes, gpu->registers);
  return text;
}

/// The generic form is exact, as it prints attributes and no notation.
static std::string describe(SpecOp spec, const ProgramOptions &options) {
  std::string text;
  llvm::raw_string_ostream out(text);
  spec->print(out, mlir::OpPrintingFlags().printGenericOpForm().useLocalScope().assumeVerified());
  const Device *device = findDevice(options.target);
  out << '\n'
      << (device ? describe(*device) : options.target) << '\n'
      << options.precision << options.aligned;
  return text;
}

static std::string formatSizes(const SizeMap &sizes) {
  return llvm::join(llvm::map_to_vector(
                        sizes, [](const auto &size) { return size.first + "=" + llvm::itostr(size.second); }),
                    ",");
}

static std::string digestOf(llvm::StringRef text) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(text)), /*LowerCase=*/true).substr(0, 40);
}

std::string kernelKey(SpecOp spec, const ProgramOptions &options, size_t variant) {
  std::string text = describe(spec, options);
  llvm::raw_string_ostream out(text);
  // Taken apart, so that an option added later fails to compile here until it joins the key.
  const auto &[target, precision, aligned, sizes, schedule, solverSeconds] = options;
  out << '\n' << formatSizes(sizes) << '\n' << variant << '\n' << schedule << '\n' << solverSeconds << '\n';
  out << buildHolding(reinterpret_cast<uintptr_t>(&kernelKey)) << '\n'
      << buildHolding(reinterpret_cast<uintptr_t>(&llvm::sys::getHostCPUName)) << '\n';
  if (const Device *device = findDevice(options.target); device && device->gpu)
    out << identityOfFile(ptxasPath());
  return digestOf(text);
}

ProblemKey problemKey(SpecOp spec, const ProgramOptions &options) {
  // Processors with the same instructions still prefer different schedules.
  llvm::StringRef model = options.target == cpuDevices().front().name ? llvm::sys::getHostCPUName() : "";
  return {digestOf(llvm::formatv("{0}\n{1} {2} {3}", describe(spec, options), model, NAUTILUS_VERSION,
                                 kScheduleVersion)
                       .str()),
          formatSizes(options.sizes), spec.getSymName().str(), options.target};
}

SizeMap parseSizes(llvm::StringRef text) {
  SizeMap sizes;
  llvm::SmallVector<llvm::StringRef> items;
  text.split(items, ',', -1, /*KeepEmpty=*/false);
  for (llvm::StringRef item : items) {
    auto [name, digits] = item.split('=');
    if (int64_t &value = sizes[name.str()]; name.empty() || digits.getAsInteger(10, value) || value < 0)
      throw InputError("a size is NAME=VALUE, with an integer from 0 up, not '" + item.str() + "'");
  }
  return sizes;
}

} // namespace nautilus
