// Compiles attention ahead of time: compile attention.module [TARGET]
#include <nautilus-c/compiler.h>

#include <stdio.h>
#include <string.h>

static const char kSpec[] = "nautilus.spec @attention(q: f32[S, D], k: f32[T, D], v: f32[T, D])\n"
                            "    static(D = 4) dynamic(S = 512, T = 512) {\n"
                            "  p[i, j] = softmax[j](sum[d](q[i, d] * k[j, d]) / sqrt(D))\n"
                            "  o[i, d] = sum[j](p[i, j] * v[j, d])\n"
                            "  return o\n"
                            "}\n";

int main(int argc, char **argv) {
  NautilusCompileOptions options = {.structBytes = sizeof(options), .target = argc > 2 ? argv[2] : "cpu"};
  NautilusSpec *spec = NULL;
  NautilusModule *module = NULL;
  int failed = nautilusSpecParse(kSpec, strlen(kSpec), "attention.mlir", NULL, &spec) ||
               nautilusCompile(spec, &options, &module) ||
               nautilusModuleSaveFile(module, argc > 1 ? argv[1] : "attention.module");
  if (failed)
    fprintf(stderr, "%s\n", nautilusLastError());
  nautilusModuleRelease(module);
  nautilusSpecRelease(spec);
  return failed;
}
