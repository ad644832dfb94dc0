# Built by the `fuzz` preset, which instruments the libraries too. See docs/random-testing.md.
function(nautilus_fuzzer name library)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  nautilus_use_mlir(${name})
endfunction()

nautilus_fuzzer(SpecFuzzer NautilusReference)
nautilus_fuzzer(TensorFuzzer NautilusTensors)
nautilus_fuzzer(ModuleFuzzer NautilusModule)
