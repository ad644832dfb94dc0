#include "Files.h"

#include "nautilus/Module/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <cmath>
#include <unistd.h>

using llvm::formatv;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace nautilus::run {

std::unique_ptr<llvm::MemoryBuffer> readFile(StringRef path, const llvm::Twine &what) {
  // Such a device may never end.
  if (fs::get_file_type(path) == fs::file_type::character_file && path != "/dev/stdin")
    throw InputError(formatv("cannot read {0} from '{1}': it is a device", what, path));
  if (uint64_t bytes = 0; !fs::file_size(path, bytes) && fs::is_regular_file(path))
    requireMemory(bytes, "'" + path + "'");
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    throw InputError(
        formatv("cannot read {0} from '{1}': {2}; check the path", what, path, file.getError().message()));
  return std::move(*file);
}

static InputError cannotWrite(StringRef path, StringRef why) {
  return InputError(formatv("cannot write '{0}': {1}", path, why));
}

static bool isStream(StringRef path) {
  return path == "-" || (fs::exists(path) && !fs::is_regular_file(path));
}

void checkWritable(StringRef path) {
  StringRef folder = llvm::sys::path::has_parent_path(path) ? llvm::sys::path::parent_path(path) : ".";
  if (fs::is_directory(path))
    throw cannotWrite(path, "it is a folder");
  if (!fs::is_directory(folder))
    throw cannotWrite(path, "its folder does not exist");
  if (!isStream(path) && (!fs::can_write(folder) || (fs::exists(path) && !fs::can_write(path))))
    throw cannotWrite(path, "permission denied");
}

static void write(llvm::raw_fd_ostream &out, StringRef content, StringRef path) {
  out << content;
  out.flush();
  if (std::error_code error = out.error()) {
    out.clear_error();
    throw cannotWrite(path, error.message());
  }
}

void OutputFiles::add(StringRef path, std::string content) {
  checkWritable(path);
  if (isStream(path))
    return pending.push_back({path.str(), "", std::move(content)});
  // A symbolic link stays one.
  llvm::SmallString<128> place, temporary;
  if (fs::real_path(path, place))
    place = path;
  for (unsigned attempt = 0;; ++attempt) {
    temporary = formatv("{0}.{1}-{2}.partial", place, getpid(), attempt).str();
    std::error_code error;
    llvm::raw_fd_ostream out(temporary, error, fs::CD_CreateNew);
    if (error == std::errc::file_exists)
      continue;
    if (error)
      throw cannotWrite(path, error.message());
    pending.push_back({std::string(place), std::string(temporary)});
    return write(out, content, path);
  }
}

void OutputFiles::commit() {
  // Streams may yet fail, so they go first.
  for (const Pending &file : pending)
    if (std::error_code error; file.temporary.empty()) {
      llvm::raw_fd_ostream out(file.path, error);
      if (error)
        throw cannotWrite(file.path, error.message());
      write(out, file.content, file.path);
    }
  for (const Pending &file : pending)
    if (std::error_code error =
            file.temporary.empty() ? std::error_code() : fs::rename(file.temporary, file.path))
      throw cannotWrite(file.path, error.message());
  pending.clear();
}

OutputFiles::~OutputFiles() {
  for (const Pending &file : pending)
    if (!file.temporary.empty())
      (void)fs::remove(file.temporary);
}

/// The number that follows `label` in one of the system's files.
static std::optional<double> readFigure(StringRef path, StringRef label = "") {
  auto file = llvm::MemoryBuffer::getFileAsStream(path);
  StringRef text = file ? (*file)->getBuffer() : "";
  uint64_t figure = 0;
  text = (label.empty() ? text : text.split(label).second).ltrim();
  return text.consumeInteger(10, figure) ? std::nullopt : std::optional<double>(figure);
}

static double availableMemory() {
  double available = readFigure("/proc/meminfo", "MemAvailable:").value_or(INFINITY) * 1024;
  double held = readFigure("/proc/self/status", "RssAnon:").value_or(0) * 1024;
  for (StringRef limit : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    available = std::min(available, readFigure(limit).value_or(INFINITY) - held);
  return available;
}

void requireMemory(double bytes, const llvm::Twine &what) {
  if (double available = availableMemory(); bytes > 0.9 * available)
    throw InputError(formatv("{0} would take {1} of memory, and {2} is available; use smaller sizes", what,
                             formatBytes(bytes), formatBytes(available)));
}

std::string formatBytes(double bytes) {
  static constexpr const char *kUnits[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); bytes /= 1024)
    ++unit;
  return formatv(bytes == std::floor(bytes) ? "{0:f0} {1}" : "{0:f1} {1}", bytes, kUnits[unit]);
}

} // namespace nautilus::run
