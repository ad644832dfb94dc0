#include "nautilus/Compiler/Pipeline.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  nautilus::registerDialects(registry);
  nautilus::registerPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Runs Nautilus's passes\n", registry));
}
