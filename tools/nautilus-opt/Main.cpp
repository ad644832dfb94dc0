#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Import/Import.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  nautilus::registerDialects(registry);
  nautilus::registerImportedDialects(registry);
  nautilus::registerPasses();
  nautilus::registerImportPass();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Runs Nautilus's passes\n", registry));
}
