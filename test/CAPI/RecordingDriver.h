// A CUDA driver with an A100 and an H100, which runs nothing and records each launch. It has no call that
// allocates, copies or waits, so a use of one fails.
#pragma once

#include <cstdint>

struct RecordedLaunches {
  int64_t count = 0;
  int device = -1;
  void *stream = nullptr;
};

extern "C" RecordedLaunches recordedLaunches;
extern "C" int cuCtxGetCurrent(void **context);
extern "C" int cuCtxSetCurrent(void *context);
extern "C" int cuDevicePrimaryCtxRetain(void **context, int device);
