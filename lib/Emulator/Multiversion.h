#pragma once

/// Compiles a hot function once more for each of the newer x86 levels, and picks one when the library is
/// loaded.
#if defined(__x86_64__) && !__has_feature(address_sanitizer)
#define NAUTILUS_MULTIVERSION __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define NAUTILUS_MULTIVERSION
#endif
