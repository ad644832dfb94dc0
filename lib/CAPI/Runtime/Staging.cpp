#include "Staging.h"

#include <dlfcn.h>
#include <filesystem>

namespace nautilus::capi {

std::unique_ptr<Machine> openEmulatorBeside(std::string_view target) {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&openEmulatorBeside), &self);
  return openEmulatorFor(target, std::filesystem::absolute(self.dli_fname).parent_path());
}

std::unique_lock<std::mutex> takeEmulator(std::string_view target) {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  // Opening it sets the device.
  openEmulatorBeside(target);
  return lock;
}

void *Staging::add(const TensorView &view, Element element, bool isRead, bool isWritten) {
  int64_t first = 0, end = 1, dense = 1;
  for (size_t d = view.shape.size(); d-- > 0; dense *= view.shape[d]) {
    const int64_t reach = (view.shape[d] - 1) * (view.strides.empty() ? dense : view.strides[d]);
    (reach < 0 ? first : end) += reach;
  }
  if (dense == 0)
    first = end = 0;
  char *host = static_cast<char *>(view.data) + first * bytesOf(element);
  const size_t bytes = (end - first) * bytesOf(element),
               lead = reinterpret_cast<uintptr_t>(host) % kWorkspaceAlignment & -bytesOf(element);
  Machine::Memory memory = machine.allocate(lead + bytes);
  char *device = memory.get() + lead;
  copies.push_back({std::move(memory), host, device, bytes, isRead, isWritten});
  return device - first * bytesOf(element);
}

void Staging::upload() {
  for (const Copy &copy : copies)
    if (copy.isRead)
      machine.upload(copy.device, copy.host, copy.bytes);
}

void Staging::download() {
  machine.synchronize();
  for (const Copy &copy : copies)
    if (copy.isWritten)
      machine.download(copy.host, copy.device, copy.bytes);
}

} // namespace nautilus::capi
