// The source file that CMake needs in order to build Precompiled.h.
