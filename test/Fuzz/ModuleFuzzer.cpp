// Any bytes are either refused with an InputError, or are a Module that survives being written and read
// again.
#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"

#include <cstdlib>
#include <cstring>

using namespace nautilus;

static void check(std::string_view bytes) {
  std::string written;
  try {
    written = writeModule(readModule(bytes));
  } catch (const InputError &) {
    return;
  }
  if (writeModule(readModule(written)) != written)
    abort();
}

/// Mends the payload's length and hash, which would otherwise stop nearly every mutation at the door.
static std::string sealed(std::string bytes) {
  constexpr size_t kLengthAt = 12, kHashAt = 20, kPayloadAt = 28;
  if (bytes.size() < kPayloadAt)
    return bytes;
  uint64_t length = bytes.size() - kPayloadAt, hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes.substr(kPayloadAt))
    hash = (hash ^ byte) * 0x100000001b3;
  std::memcpy(&bytes[kLengthAt], &length, sizeof(length));
  std::memcpy(&bytes[kHashAt], &hash, sizeof(hash));
  return bytes;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  check({data, size});
  check(sealed({data, size}));
  return 0;
}
