#include "Status.h"

static thread_local std::string lastError;

static NautilusStatus fail(NautilusStatus status, const char *message) noexcept {
  try {
    lastError = message;
  } catch (const std::bad_alloc &) {
    lastError.clear();
  }
  return status;
}

NautilusStatus nautilus::capi::statusOfException() noexcept {
  try {
    throw;
  } catch (const SpecError &error) {
    return fail(NAUTILUS_INVALID_SPEC, error.what());
  } catch (const InputError &error) {
    return fail(NAUTILUS_INVALID_INPUT, error.what());
  } catch (const Fault &error) {
    return fail(NAUTILUS_DEVICE_FAULT, error.what());
  } catch (const std::bad_alloc &) {
    return fail(NAUTILUS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception &error) {
    return fail(NAUTILUS_INTERNAL_ERROR, error.what());
  } catch (...) {
    return fail(NAUTILUS_INTERNAL_ERROR, "an unknown exception");
  }
}

const char *nautilusLastError(void) { return lastError.c_str(); }

const char *nautilusVersion(void) { return NAUTILUS_VERSION; }
