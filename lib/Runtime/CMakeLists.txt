nautilus_library(NautilusRuntime LINK NautilusModule Threads::Threads ${CMAKE_DL_LIBS})
