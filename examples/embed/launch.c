// Runs what `compile` saved, with the runtime library alone: launch attention.module
#include <nautilus-c/runtime.h>

#include <stdio.h>
#include <stdlib.h>

static void check(NautilusStatus status) {
  if (status != NAUTILUS_OK) {
    fprintf(stderr, "%s\n", nautilusLastError());
    exit(1);
  }
}

int main(int argc, char **argv) {
  const DLDevice cpu = {kDLCPU, 0};
  NautilusModule *module;
  NautilusExecutable *executable;
  NautilusCall *call;
  check(nautilusModuleLoadFile(argc > 1 ? argv[1] : "attention.module", &module));
  check(nautilusExecutableCreate(module, cpu, 0, &executable));
  check(nautilusCallCreate(executable, &call));

  float q[1][4] = {{2, 0, 0, 0}}, k[2][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}},
        v[2][4] = {{1, 0, 1, 0}, {0, 1, 1, 0}};
  float o[1][4];
  int64_t queries[] = {1, 4}, keys[] = {2, 4};
  const DLDataType f32 = nautilusTypeNamed("f32");
  const DLTensor inputs[] = {{q, cpu, 2, f32, queries}, {k, cpu, 2, f32, keys}, {v, cpu, 2, f32, keys}};
  const DLTensor result = {o, cpu, 2, f32, queries};

  size_t bytes;
  check(nautilusCallBind(call, inputs, 3, &result, 1, &bytes));
  void *workspace = aligned_alloc(NAUTILUS_WORKSPACE_ALIGNMENT, bytes);
  check(nautilusCallLaunch(call, workspace, bytes, NULL));
  printf("%.4f %.4f %.4f %.4f\n", o[0][0], o[0][1], o[0][2], o[0][3]);

  free(workspace);
  nautilusCallRelease(call);
  nautilusExecutableRelease(executable);
  nautilusModuleRelease(module);
  return 0;
}
