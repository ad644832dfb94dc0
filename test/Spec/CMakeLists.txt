nautilus_unit_test(SpecTest MLIR SOURCES DiagnosticsTest.cpp FilesTest.cpp RoundTripTest.cpp VerifierTest.cpp
                   LINK NautilusDialect)
