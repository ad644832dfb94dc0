#pragma once

#include "nautilus/Device/Device.h"

namespace nautilus {

/// Makes a description known to `findDevice` for the rest of the process, unless its name is known already.
/// Gives the one that has the name.
const Device &addDevice(Device device);

/// Null for a name that was not added.
const Device *findAddedDevice(std::string_view name);

} // namespace nautilus
