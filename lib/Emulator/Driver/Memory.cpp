// The driver API for memory and tensor maps.
#include "Driver/Driver.h"
#include "Machine/TensorMap.h"

namespace nautilus::emulator {

NAUTILUS_EXPORT Status cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  return enter(Needs::Context, [&](Driver &driver) {
    if (!bytes || !address)
      fail(Status::InvalidValue, "cuMemAlloc needs a place for the address, and at least one byte");
    *address = driver.device.memory.allocate(bytes);
  });
}

NAUTILUS_EXPORT Status cuMemFree_v2(uint64_t address) {
  return enter(Needs::Context, [&](Driver &driver) {
    if (address)
      driver.device.memory.release(address);
  });
}

NAUTILUS_EXPORT Status cuMemGetInfo_v2(size_t *free, size_t *total) {
  return enter(Needs::Context, [&](Driver &driver) {
    at(free) = driver.device.memory.freeBytes();
    at(total) = driver.device.model.memoryBytes;
  });
}

NAUTILUS_EXPORT Status cuMemcpyHtoD_v2(uint64_t target, const char *source, size_t bytes) {
  return enter(Needs::Context, [&](Driver &driver) {
    if (bytes)
      std::memcpy(driver.device.memory.forHost(target, bytes, true), &at(source), bytes);
  });
}

NAUTILUS_EXPORT Status cuMemcpyDtoH_v2(char *target, uint64_t source, size_t bytes) {
  return enter(Needs::Context, [&](Driver &driver) {
    if (bytes)
      std::memcpy(&at(target), driver.device.memory.forHost(source, bytes, false), bytes);
  });
}

NAUTILUS_EXPORT Status cuMemsetD8_v2(uint64_t target, uint8_t value, size_t bytes) {
  return enter(Needs::Context, [&](Driver &driver) {
    if (bytes)
      std::memset(driver.device.memory.forHost(target, bytes, true), value, bytes);
  });
}

NAUTILUS_EXPORT Status cuMemsetD8Async(uint64_t target, uint8_t value, size_t bytes, void *) {
  return cuMemsetD8_v2(target, value, bytes);
}

NAUTILUS_EXPORT Status cuTensorMapEncodeTiled(char *encoded, unsigned element, unsigned rank, void *address,
                                              const uint64_t *extents, const uint64_t *strides,
                                              const uint32_t *box, const uint32_t *steps, unsigned interleave,
                                              unsigned swizzle, unsigned promotion, unsigned fill) {
  return enter(Needs::Context, [&](Driver &driver) {
    driver.lastFault.clear();
    if (reinterpret_cast<uintptr_t>(&at(encoded)) % TensorMap::alignment)
      fail(Status::InvalidValue, "tensor map: the CUtensorMap itself must be aligned to 64 bytes");
    if (driver.device.model.capability < 90)
      fail(Status::InvalidValue, "tensor map: the emulated %s has no bulk copies", driver.device.model.name);
    if (promotion > 3)
      fail(Status::InvalidValue, "tensor map: there is no L2 promotion %u", promotion);
    auto small = [](unsigned value) { return uint8_t(std::min(value, 255u)); };
    TensorMap &map = *static_cast<TensorMap *>(std::memset(encoded, 0, 128));
    map.address = reinterpret_cast<uintptr_t>(address);
    map.rank = small(rank);
    map.element = small(element);
    map.interleave = small(interleave);
    map.swizzle = small(swizzle);
    map.fillsWithNaN = small(fill);
    for (unsigned axis = 0; axis < rank && rank <= TensorMap::mostAxes; ++axis) {
      map.extents[axis] = (&at(extents))[axis];
      map.box[axis] = (&at(box))[axis];
      map.steps[axis] = small((&at(steps))[axis]);
      if (axis)
        map.strides[axis - 1] = (&at(strides))[axis - 1];
    }
    map.verify(Status::InvalidValue);
  });
}

} // namespace nautilus::emulator
