nautilus_unit_test(FusionTest MLIR
                   SOURCES AlgebraTest.cpp Evaluator.cpp Fixture.cpp PlansTest.cpp RandomTest.cpp SequencesTest.cpp
                           SimplifyTest.cpp
                   LINK NautilusCompiler NautilusReference)
target_compile_definitions(FusionTest PRIVATE NAUTILUS_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
