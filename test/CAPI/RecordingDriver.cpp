#include "RecordingDriver.h"

static char contexts[2];
static thread_local void *current;

template <typename T>
static int give(T *place, T value) {
  *place = value;
  return 0;
}

extern "C" {
RecordedLaunches recordedLaunches;

int cuInit(unsigned) { return 0; }
int cuDeviceGetCount(int *count) { return give(count, 2); }
int cuDeviceGet(int *device, int ordinal) { return ordinal < 2 ? give(device, ordinal) : 101; }
int cuDeviceGetName(char *name, int, int) { return give(name, '\0'); }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  constexpr int kMajor = 75, kMinor = 76;
  return give(value, attribute == kMajor ? 8 + device : attribute == kMinor ? 0 : 100);
}
int cuDevicePrimaryCtxRetain(void **context, int device) { return give<void *>(context, contexts + device); }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxGetCurrent(void **context) { return give(context, current); }
int cuCtxSetCurrent(void *context) { return give(&current, context); }
int cuModuleLoadData(void **module, const void *) { return give(module, current); }
int cuModuleUnload(void *) { return 0; }
int cuModuleGetFunction(void **function, void *module, const char *) { return give(function, module); }
int cuFuncSetAttribute(void *, int, int) { return 0; }
int cuTensorMapEncodeTiled() { return 0; }

int cuLaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void *stream, void **, void **) {
  constexpr int kInvalidHandle = 400;
  recordedLaunches = {recordedLaunches.count + 1, static_cast<int>(static_cast<char *>(current) - contexts),
                      stream};
  return function == current ? 0 : kInvalidHandle;
}
}
