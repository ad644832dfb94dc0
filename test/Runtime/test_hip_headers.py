"""The runtime declares HIP's calls and structures itself. This holds them to the headers that Triton carries."""

import importlib.util
import re
import subprocess
from pathlib import Path

RUNTIME = Path(__file__).resolve().parents[2] / "lib" / "Runtime"
CHECKS = """
#include "HipDriver.h"
#include <hip/hip_runtime_api.h>
#include <type_traits>

using nautilus::hip::Driver, nautilus::hip::Properties;

// HIP's handles are pointers to opaque structures, which the runtime spells as void *.
template <typename T> struct Plain { using Type = T; };
template <typename T> struct Plain<T *> { using Type = typename Plain<T>::Type *; };
template <> struct Plain<hipDeviceProp_t> { using Type = Properties; };
template <> struct Plain<hipModule_t> { using Type = void *; };
template <> struct Plain<hipFunction_t> { using Type = void *; };
template <> struct Plain<hipStream_t> { using Type = void *; };
template <> struct Plain<hipEvent_t> { using Type = void *; };
template <typename... Parameters>
Driver::Function<typename Plain<Parameters>::Type...> declared(hipError_t (*)(Parameters...));

static_assert(sizeof(hipError_t) == sizeof(int) && hipSuccess == 0 && hipErrorOutOfMemory == 2);
static_assert(std::is_same_v<decltype(&hipGetErrorName), const char *(*)(hipError_t)>);
static_assert(sizeof(Properties) == sizeof(hipDeviceProp_t) && alignof(Properties) == alignof(hipDeviceProp_t));
"""


def test_every_call_and_field_is_as_hip_declares_it():
    calls = re.findall(r'(\w+)\{\*this,\s+"(\w+)"\}', (RUNTIME / "HipDriver.h").read_text())
    assert len(calls) >= 20
    source = CHECKS
    for member, symbol in calls:
        # A template overloads hipMalloc.
        address = "static_cast<hipError_t (*)(void **, size_t)>(&hipMalloc)" if symbol == "hipMalloc" else f"&{symbol}"
        source += f"static_assert(std::is_same_v<decltype(Driver::{member}), decltype(declared({address}))>);\n"
    for field in "name", "multiProcessorCount", "gcnArchName":
        source += f"static_assert(offsetof(Properties, {field}) == offsetof(hipDeviceProp_t, {field}));\n"
        source += f"static_assert(std::is_same_v<decltype(Properties::{field}), decltype(hipDeviceProp_t::{field})>);\n"
    headers = Path(importlib.util.find_spec("triton").origin).parent / "backends" / "amd" / "include"
    flags = ["-std=c++20", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-I", RUNTIME, "-isystem", headers]
    subprocess.run(["clang++-22", *flags, "-xc++", "-"], input=source, text=True, check=True)
