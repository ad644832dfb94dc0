// An entry is three lines and a Module's file:
//
//     nautilus-kernel 1 CHECKSUM-OF-THE-REST
//     KEY
//     {"schedule": "...", "times": [[tasks, task, longest, memory, launch], ...]}
//
// Entries are spread over 16 folders by their key's first digit. Each has a sixteenth of the limit, so that a
// write has only one to list.
#include "nautilus/Tuning/KernelCache.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

#include <utime.h>

namespace fs = llvm::sys::fs;
namespace json = llvm::json;

namespace nautilus {

static constexpr llvm::StringRef kShards = "0123456789abcdef";
static constexpr uint64_t kBlockBytes = 4096;

static std::string headerOf(llvm::StringRef body) {
  return "nautilus-kernel 1 " + llvm::utohexstr(llvm::xxh3_64bits(body));
}

KernelCache::KernelCache(llvm::StringRef folder, uint64_t mostBytes)
    : root(folder.empty() ? "" : folder.str() + "/kernels/"), mostBytes(mostBytes) {}

std::string KernelCache::pathOf(llvm::StringRef key) const { return root + key.front() + "/" + key.str(); }

std::optional<KernelCache::Entry> KernelCache::find(llvm::StringRef key) const {
  if (root.empty())
    return std::nullopt;
  auto file = llvm::MemoryBuffer::getFile(pathOf(key), /*IsText=*/false, /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [header, body] = (*file)->getBuffer().split('\n');
  if (header != headerOf(body) || !body.consume_front(key) || !body.consume_front("\n"))
    return std::nullopt;
  auto [notes, module] = body.split('\n');
  Entry entry;
  std::vector<std::vector<double>> times;
  std::optional<json::Value> value = llvm::expectedToOptional(json::parse(notes));
  json::Path::Root path;
  if (!value)
    return std::nullopt;
  if (json::ObjectMapper fields(*value, path);
      !fields || !fields.map("schedule", entry.schedule) || !fields.map("times", times))
    return std::nullopt;
  for (std::vector<double> &time : times) {
    time.resize(5);
    entry.times.push_back({time[0], time[1], time[2], time[3], time[4]});
  }
  try {
    entry.module = readModule(module);
  } catch (const InputError &) {
    return std::nullopt;
  }
  utime(pathOf(key).c_str(), nullptr);
  return entry;
}

bool KernelCache::store(llvm::StringRef key, const Entry &entry) const {
  if (root.empty())
    return false;
  json::Array times;
  for (const KernelTime &t : entry.times)
    times.push_back(json::Array{t.tasks, t.taskSeconds, t.longestSeconds, t.memorySeconds, t.launchSeconds});
  json::Value notes = json::Object{{"schedule", entry.schedule}, {"times", std::move(times)}};
  std::string body = llvm::formatv("{0}\n{1}\n", key, notes).str() + writeModule(entry.module);

  // An entry is code that will be run, so only its owner may write here.
  std::string path = pathOf(key);
  llvm::SmallString<128> temporary;
  int descriptor = -1;
  if (fs::create_directories(llvm::sys::path::parent_path(path), /*IgnoreExisting=*/true, fs::owner_all) ||
      fs::createUniqueFile(path + ".%%%%%%%%", descriptor, temporary, fs::OF_None,
                           fs::owner_read | fs::owner_write))
    return false;
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  out << headerOf(body) << '\n' << body;
  out.close();
  bool stored = !out.has_error() && !fs::rename(temporary, path);
  out.clear_error();
  if (!stored)
    std::ignore = fs::remove(temporary);
  pruneShard(key.front());
  return stored;
}

/// What a killed writer left ages like any entry.
KernelCache::Usage KernelCache::pruneShard(char digit) const {
  std::vector<std::tuple<llvm::sys::TimePoint<>, uint64_t, std::string>> files;
  Usage usage;
  std::error_code error;
  for (fs::directory_iterator file(root + digit, error), end; !error && file != end; file.increment(error))
    if (auto status = file->status()) {
      files.emplace_back(status->getLastModificationTime(), llvm::alignTo(status->getSize() + 1, kBlockBytes),
                         file->path());
      usage = {usage.entries + 1, usage.bytes + std::get<1>(files.back())};
    }
  llvm::sort(files);
  for (const auto &[used, bytes, path] : files)
    if (usage.bytes > mostBytes / kShards.size() && !fs::remove(path))
      usage = {usage.entries - 1, usage.bytes - bytes};
  return usage;
}

KernelCache::Usage KernelCache::prune() const {
  Usage whole;
  for (char digit : root.empty() ? llvm::StringRef() : kShards) {
    Usage usage = pruneShard(digit);
    whole = {whole.entries + usage.entries, whole.bytes + usage.bytes};
  }
  return whole;
}

} // namespace nautilus
