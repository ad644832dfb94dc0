#include "Module.h"

#include "Status.h"

#include "nautilus/Module/ModuleFile.h"

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <unistd.h>

using namespace nautilus;
using namespace nautilus::capi;

SharedModule::SharedModule(Module module, Executable::Compile compile)
    : outline(std::move(module)), signature(outline), compile(std::move(compile)),
      compiled(outline.variants.size()) {}

const Variant &SharedModule::variant(size_t position) {
  if (!compile)
    return outline.variants[position];
  std::lock_guard lock(mutex);
  if (!compiled[position])
    compiled[position] = compile(position);
  return *compiled[position];
}

const std::string &SharedModule::bytes() {
  std::lock_guard lock(mutex);
  if (saved.empty()) {
    Module whole = outline;
    for (size_t position = 0; position < whole.variants.size(); ++position)
      whole.variants[position] = variant(position);
    saved = writeModule(whole);
  }
  return saved;
}

static NautilusModule *load(std::string_view bytes) {
  return new NautilusModule{std::make_shared<SharedModule>(readModule(bytes))};
}

NautilusStatus nautilusModuleLoad(const void *bytes, size_t length, NautilusModule **module) {
  return create(module, [&] { return load({&given(static_cast<const char *>(bytes), "bytes"), length}); });
}

static std::string readFile(const char *path) {
  std::error_code error;
  const uintmax_t length = std::filesystem::file_size(path, error);
  if (error)
    throw InputError(error.message());
  std::string bytes(length, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), length))
    throw InputError(std::strerror(errno));
  return bytes;
}

NautilusStatus nautilusModuleLoadFile(const char *path, NautilusModule **module) {
  return create(module, [&] {
    given(path, "path");
    try {
      return load(readFile(path));
    } catch (const InputError &error) {
      throw InputError(std::string("cannot load '") + path + "': " + error.what());
    }
  });
}

void nautilusModuleRelease(NautilusModule *module) { delete module; }

NautilusStatus nautilusModuleSave(const NautilusModule *module, const void **bytes, size_t *length) {
  return guarded([&] {
    const std::string &saved = given(module, "module").shared->bytes();
    given(bytes, "bytes") = saved.data();
    given(length, "length") = saved.size();
  });
}

NautilusStatus nautilusModuleSaveFile(const NautilusModule *module, const char *path) {
  namespace fs = std::filesystem;
  return guarded([&] {
    static std::atomic<unsigned> saves;
    const std::string &bytes = given(module, "module").shared->bytes();
    auto refuse = [&](const std::string &why) {
      throw InputError(std::string("cannot write '") + path + "': " + why);
    };
    std::error_code error;
    // A symbolic link stays one.
    const fs::path place = fs::weakly_canonical(&given(path, "path"), error);
    if (error)
      refuse(error.message());
    if (fs::exists(place, error) && !fs::is_regular_file(place, error))
      refuse("it is no plain file");
    const std::string partial =
        place.string() + "." + std::to_string(getpid()) + "-" + std::to_string(saves++) + ".partial";
    std::ofstream out(partial, std::ios::binary);
    out << bytes;
    out.close();
    if (!out || std::rename(partial.c_str(), place.c_str())) {
      const std::string why = std::strerror(errno);
      std::remove(partial.c_str());
      refuse(why);
    }
  });
}

const NautilusSignature *nautilusModuleSignature(const NautilusModule *module) {
  return module ? module->shared->signature.get() : nullptr;
}

const char *nautilusModuleTarget(const NautilusModule *module) {
  return module ? module->shared->outline.target.c_str() : nullptr;
}
