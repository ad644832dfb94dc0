#include "nautilus/Device/Custom.h"

#include <map>
#include <mutex>

namespace nautilus {

static std::mutex lock;
static std::map<std::string, Device, std::less<>> added;

const Device &addDevice(Device device) {
  if (const Device *known = findDevice(device.name))
    return *known;
  std::lock_guard guard(lock);
  return added.try_emplace(device.name, device).first->second;
}

const Device *findAddedDevice(std::string_view name) {
  std::lock_guard guard(lock);
  auto found = added.find(name);
  return found == added.end() ? nullptr : &found->second;
}

} // namespace nautilus
