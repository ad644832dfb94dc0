#include "Harness.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Compiler/Stages.h"
#include "nautilus/Device/HostFeatures.h"
#include "nautilus/Runtime/Cpu.h"
#include "nautilus/Target/Target.h"

#include "mlir/IR/Verifier.h"

#include <stdexcept>

using namespace mlir;

namespace nautilus::test {

MLIRContext *context() {
  static MLIRContext *shared = [] {
    DialectRegistry registry;
    registerDialects(registry);
    auto *made = new MLIRContext(registry, MLIRContext::Threading::DISABLED);
    made->loadAllAvailableDialects();
    return made;
  }();
  return shared;
}

std::vector<std::string> runnableTargets() {
  std::vector<std::string> targets = {"cpu"};
  if (llvm::is_contained(hostFeatures(), "avx512f"))
    targets.emplace_back("avx2");
  if (llvm::is_contained(hostFeatures(), "avx2"))
    targets.emplace_back("sse2");
  return targets;
}

Kernel::Kernel(const std::string &target, int64_t tasks, bool aligned, const char *precision)
    : ImplicitLocOpBuilder(UnknownLoc::get(test::context()), test::context()) {
  program = ProgramOp::create(*this, "test", getArrayAttr({}), getArrayAttr({}), getDictionaryAttr({}),
                              target, precision, aligned, nullptr);
  setInsertionPointToEnd(&program->getRegion().emplaceBlock());
  op = tile::KernelOp::create(*this, "kernel", Expr::integer(getContext(), tasks), Expr());
  setInsertionPointToEnd(&op.getRegion().emplaceBlock());
  getBlock()->addArgument(getI64Type(), getLoc());
}

Expr Kernel::declare(SmallVector<Expr> &list, Element element, ArrayRef<int64_t> shape) {
  auto extents = llvm::map_to_vector(shape, [&](int64_t n) { return Expr::integer(getContext(), n); });
  return list.emplace_back(
      Expr::tensor(getContext(), "t" + std::to_string(inputs.size() + outputs.size()), element, extents));
}

Value Kernel::integer(int64_t value) { return arith::ConstantOp::create(*this, getI64IntegerAttr(value)); }

Value Kernel::map(Kind function, ValueRange operands) {
  return tile::MapOp::create(*this, function, operands);
}

Value Kernel::cast(Value value, Element to) {
  return tile::CastOp::create(*this, tile::tileOf(tile::axesOf(value), typeOf(to, getContext())), value);
}

static void require(bool holds, const std::string &what) {
  if (!holds)
    throw std::runtime_error(what);
}

const Variant &Kernel::compile(std::string *assembly) {
  if (variant)
    return *variant;
  program->setParametersAttr(arrayOf(getContext(), inputs));
  program->setOutputsAttr(arrayOf(getContext(), outputs));
  require(succeeded(verify(*program)), "the kernel is not valid");
  for (const Step &step : cpuSteps())
    require(succeeded(step.run(*program)) && succeeded(verify(*program)), step.name.str() + " failed");
  variant = assembleForCpu(*program, {.assembly = assembly});
  require(variant.has_value(), "no code");
  return *variant;
}

void Kernel::run(ArrayRef<Argument> arguments, int threads) {
  const Launch &launch = compile().launches.front();
  std::vector<int64_t> words;
  for (const nautilus::Argument &wanted : launch.arguments) {
    const Argument &given = arguments[wanted.buffer];
    words.push_back(wanted.kind == nautilus::Argument::Kind::Pointer ? reinterpret_cast<int64_t>(given.data)
                                                                     : given.strides[wanted.dimension]);
  }
  std::string error;
  std::unique_ptr<CpuCode> code = CpuCode::load(variant->binary, deviceOf(*program).cpu->features, error);
  require(code != nullptr, error);
  require(runCpuTasks(code->find(launch.kernel), words.data(), launch.tasks.evaluate({}), launch.scratchBytes,
                      threads),
          "no scratch");
}

} // namespace nautilus::test
