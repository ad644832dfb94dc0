// From the text of LLVM IR to a Program. This is the only part of the emulators that uses LLVM.
#include "Amd/Program.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

#include <map>

namespace nautilus::emulator::amd {
namespace {

using llvm::cast;
using llvm::dyn_cast;
using llvm::isa;

constexpr uint64_t mostLdsBytes = 64 << 10;

template <typename Printable>
[[noreturn]] void refuse(const char *what, const Printable &printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  fail(Status::InvalidPtx, "the emulator does not know the %s %.120s", what, text.c_str());
}

/// A value of the type, whose slots are still to be chosen.
Value shapeOf(llvm::Type *type) {
  Value value;
  if (type->isVoidTy())
    return value;
  llvm::Type *element = type->getScalarType();
  auto *vector = dyn_cast<llvm::FixedVectorType>(type);
  value.slots.resize(vector ? vector->getNumElements() : 1);
  value.bits = element->getScalarSizeInBits();
  if (element->isPointerTy()) {
    value.space = element->getPointerAddressSpace();
    if (value.space == BufferResource && !vector)
      value.slots.resize(2);
    else if (!llvm::is_contained({Flat, Global, Lds, ReadOnly}, value.space))
      refuse("type", *type);
    value.bits = value.space == Lds ? 32 : 64;
  } else if (element->isFloatingPointTy()) {
    value.format = element->isBFloatTy() ? Type::BF16
                   : value.bits == 16    ? Type::F16
                   : value.bits == 32    ? Type::F32
                                         : Type::F64;
  }
  if (!value.bits || value.bits > 64 || isa<llvm::ScalableVectorType>(type))
    refuse("type", *type);
  return value;
}

Value withSlots(Value value, std::vector<uint32_t> slots) {
  value.slots = std::move(slots);
  return value;
}

using Addresses = std::map<const llvm::Constant *, uint64_t>;

/// Allocates the global variables whose values are zeros or a plain array. A use of any other is refused.
Addresses placeGlobals(const llvm::Module &module, GlobalMemory &memory, Program &program) {
  Addresses addresses;
  for (const llvm::GlobalVariable &variable : module.globals()) {
    if (!llvm::is_contained({Global, ReadOnly}, variable.getAddressSpace()) || !variable.hasInitializer())
      continue;
    auto *array = dyn_cast<llvm::ConstantDataSequential>(variable.getInitializer());
    if (!array && !variable.getInitializer()->isNullValue())
      continue;
    const uint64_t bytes = module.getDataLayout().getTypeAllocSize(variable.getValueType());
    const uint64_t address = addresses[&variable] = memory.allocate(bytes);
    program.variables.emplace_back(nullptr, [&memory, address](void *) { memory.release(address); });
    llvm::copy(array ? array->getRawDataValues() : "", memory.forHost(address, bytes, true));
  }
  return addresses;
}

class KernelReader {
public:
  KernelReader(llvm::Function &function, const llvm::AsmParserContext &places, Addresses globals,
               Kernel &kernel)
      : function(function), layout(function.getDataLayout()), places(places), addresses(std::move(globals)),
        kernel(kernel) {}

  void read() {
    kernel.name = function.getName();
    if (auto place = places.getFunctionLocation(&function))
      line = place->Start.Line + 1;
    try {
      readHeader();
      placeLds();
      orderBlocks();
      for (llvm::BasicBlock *block : order)
        readBlock(*block);
    } catch (Fault &fault) {
      fault.message =
          format("IR line %u: %s\n%s", line, fault.message.c_str(), quoteLine(kernel.text, line).c_str());
      throw;
    }
  }

private:
  void readHeader() {
    if (llvm::StringRef cpu = function.getFnAttribute("target-cpu").getValueAsString();
        !cpu.empty() && cpu != "gfx942")
      refuse("processor", cpu);
    auto [fewest, most] =
        function.getFnAttribute("amdgpu-flat-work-group-size").getValueAsString().split(',');
    fewest.trim().getAsInteger(10, kernel.fewestThreads);
    most.trim().getAsInteger(10, kernel.mostThreads);
    flushes = function.getDenormalMode(llvm::APFloat::IEEEsingle()).outputsAreZero();
    for (llvm::Argument &argument : function.args()) {
      kernel.parameters.push_back(valueOf(&argument));
      if (kernel.parameters.back().slots.size() != 1 || argument.hasByRefAttr())
        refuse("parameter", argument);
    }
  }

  bool isUsedHere(const llvm::Value *value) const {
    return llvm::any_of(value->users(), [&](const llvm::User *user) {
      auto *instruction = dyn_cast<llvm::Instruction>(user);
      return instruction ? instruction->getFunction() == &function
                         : !isa<llvm::GlobalValue>(user) && isUsedHere(user);
    });
  }

  /// The arrays with a size come first. All those without one start where the launch's own bytes do.
  void placeLds() {
    uint64_t end = 0;
    std::vector<const llvm::GlobalVariable *> dynamic;
    for (bool sized : {true, false})
      for (const llvm::GlobalVariable &variable : function.getParent()->globals()) {
        if (variable.getAddressSpace() != Lds || !variable.getValueType()->isSized() ||
            !isUsedHere(&variable))
          continue;
        const uint64_t bytes = layout.getTypeAllocSize(variable.getValueType());
        if (sized != (bytes != 0))
          continue;
        end = llvm::alignTo(end,
                            layout.getValueOrABITypeAlignment(variable.getAlign(), variable.getValueType()));
        addresses[&variable] = end;
        if ((end += bytes) > mostLdsBytes)
          fail(Status::InvalidPtx, "the kernel's arrays need more than the %lu bytes of LDS", mostLdsBytes);
        if (!sized)
          dynamic.push_back(&variable);
      }
    for (const llvm::GlobalVariable *variable : dynamic)
      addresses[variable] = end;
    kernel.staticLdsBytes = end;
  }

  /// Reverse post-order, with the blocks of each loop together. So a loop's exits come after all of it.
  void orderBlocks() {
    loops.analyze(llvm::DominatorTree(function));
    std::map<const llvm::BasicBlock *, std::vector<size_t>> keys;
    for (llvm::BasicBlock *block : llvm::ReversePostOrderTraversal<llvm::Function *>(&function)) {
      std::vector<size_t> &key = keys[block];
      const llvm::Loop *around = loops.getLoopFor(block);
      if (loops.isLoopHeader(block))
        around = around->getParentLoop();
      if (around)
        key = keys[around->getHeader()];
      key.push_back(order.size());
      order.push_back(block);
    }
    std::ranges::sort(order, {}, [&](llvm::BasicBlock *block) -> auto & { return keys[block]; });
    for (auto [position, block] : llvm::enumerate(order))
      positions[block] = position;
  }

  uint64_t evaluate(const llvm::Constant *constant) const {
    if (auto *integer = dyn_cast<llvm::ConstantInt>(constant))
      return integer->getZExtValue();
    if (auto *real = dyn_cast<llvm::ConstantFP>(constant))
      return real->getValueAPF().bitcastToAPInt().getZExtValue();
    // All ones are a NaN in every format.
    if (isa<llvm::UndefValue>(constant))
      return ~0ull;
    if (constant->isNullValue())
      return 0;
    if (auto found = addresses.find(constant); found != addresses.end())
      return found->second;
    auto operand = [&](unsigned position) {
      auto *inner = cast<llvm::Constant>(constant->getOperand(position));
      return evaluate(inner) & shapeOf(inner->getType()).ones();
    };
    if (auto *address = dyn_cast<llvm::GEPOperator>(constant))
      if (llvm::APInt offset(layout.getIndexTypeSizeInBits(address->getType()), 0);
          address->accumulateConstantOffset(layout, offset))
        return operand(0) + offset.getSExtValue();
    switch (llvm::Operator::getOpcode(constant)) {
    case llvm::Instruction::PtrToInt:
    case llvm::Instruction::IntToPtr:
    case llvm::Instruction::Trunc:
      return operand(0);
    case llvm::Instruction::Add:
      return operand(0) + operand(1);
    case llvm::Instruction::Sub:
      return operand(0) - operand(1);
    case llvm::Instruction::Xor:
      return operand(0) ^ operand(1);
    default:
      refuse("constant", *constant);
    }
  }

  uint32_t constantSlot(uint64_t bits) {
    auto [found, isNew] = constants.try_emplace(bits, kernel.slots);
    if (isNew)
      kernel.constants.emplace_back(kernel.slots++, bits);
    return found->second;
  }

  Value fresh(Value value) {
    for (uint32_t &slot : value.slots)
      slot = kernel.slots++;
    return value;
  }

  /// Blocks are read after their dominators, so only a phi can be asked for before it is read.
  const Value &valueOf(const llvm::Value *source) {
    if (auto found = values.find(source); found != values.end())
      return found->second;
    Value value = shapeOf(source->getType());
    auto *constant = dyn_cast<llvm::Constant>(source);
    if (!constant)
      return values[source] = fresh(value);
    for (auto [position, slot] : llvm::enumerate(value.slots)) {
      const llvm::Constant *element =
          source->getType()->isVectorTy() ? constant->getAggregateElement(position) : constant;
      if (!element)
        refuse("constant", *constant);
      slot = constantSlot(evaluate(element) & value.ones());
    }
    if (auto *integer = dyn_cast<llvm::ConstantInt>(constant))
      value.known = integer->getZExtValue();
    return values[source] = value;
  }

  /// Returns the result, in new slots.
  Value emit(std::string name, const Value &shape, std::vector<Value> operands, uint64_t detail = 0) {
    const Operation operation{std::move(name), fresh(shape), std::move(operands), detail, flushes};
    // Reals come before integers, as both have a "trunc".
    for (auto bind : {bindReal, bindInteger, bindMove, bindMemory, bindCrossLane, bindMatrix, bindControl})
      if (Action action = bind(operation)) {
        kernel.blocks.back().steps.push_back({std::move(action), line});
        return operation.result;
      }
    fail(Status::InvalidPtx, "the emulator does not know %s, or not in this form", operation.name.c_str());
  }

  /// The slots of an instruction that only moves whole elements. Sharing them is safe: in SSA form, no source
  /// can be defined again between this instruction and a use of it.
  std::optional<std::vector<uint32_t>> rename(const llvm::Instruction &instruction, const Value &result,
                                              const std::vector<Value> &operands) {
    if (operands.empty())
      return std::nullopt;
    std::vector<uint32_t> slots = operands[0].slots;
    const std::optional<uint64_t> index = operands.back().known;
    if (isa<llvm::FreezeInst, llvm::BitCastInst, llvm::AddrSpaceCastInst, llvm::ZExtInst>(instruction) &&
        slots.size() == result.slots.size() && (operands[0].space == Lds) == (result.space == Lds))
      return slots;
    if (isa<llvm::ExtractElementInst>(instruction) && index && *index < slots.size())
      return std::vector{slots[*index]};
    if (isa<llvm::InsertElementInst>(instruction) && index && *index < slots.size())
      return slots[*index] = operands[1].slots[0], slots;
    auto *shuffle = dyn_cast<llvm::ShuffleVectorInst>(&instruction);
    if (!shuffle)
      return std::nullopt;
    llvm::append_range(slots, operands[1].slots);
    std::vector<uint32_t> picked;
    for (int element : shuffle->getShuffleMask())
      picked.push_back(element < 0 ? constantSlot(result.ones()) : slots[element]);
    return picked;
  }

  Value readAddress(const llvm::GEPOperator &address, const Value &shape) {
    const unsigned width = layout.getIndexTypeSizeInBits(address.getType());
    llvm::SmallMapVector<llvm::Value *, llvm::APInt, 4> scales;
    llvm::APInt offset(width, 0);
    if (shape.space == BufferResource || !address.collectOffset(layout, width, scales, offset))
      refuse("address", address);
    Value sum = valueOf(address.getPointerOperand());
    for (auto &[index, scale] : scales)
      sum = emit("index", shape, {valueOf(index), sum}, scale.getSExtValue());
    if (offset.isZero() && !scales.empty())
      return sum;
    return emit("add", shape, {sum, withSlots(sum, {constantSlot(offset.getSExtValue())})});
  }

  /// A reduction of a vector, element by element. A sum or product of reals has its start as first operand.
  Value readReduction(llvm::StringRef kind, const Value &shape, const std::vector<Value> &operands) {
    const std::string name = kind == "fmax" || kind == "fmin"           ? (kind.drop_front() + "num").str()
                             : kind.starts_with("fm") && kind != "fmul" ? kind.drop_front().str()
                                                                        : kind.str();
    std::optional<Value> total;
    for (const Value &operand : operands)
      for (uint32_t slot : operand.slots)
        total = total ? emit(name, shape, {*total, withSlots(shape, {slot})}) : withSlots(shape, {slot});
    return *total;
  }

  Value readInstruction(const llvm::Instruction &instruction) {
    const Value shape = shapeOf(instruction.getType());
    if (auto *address = dyn_cast<llvm::GEPOperator>(&instruction))
      return readAddress(*address, shape);
    if (auto *fence = dyn_cast<llvm::FenceInst>(&instruction)) {
      const llvm::StringRef scope =
          function.getContext().getSyncScopeName(fence->getSyncScopeID()).value_or("");
      const bool narrow = scope.starts_with("wavefront") || scope.starts_with("singlethread");
      return emit(!narrow && llvm::isReleaseOrStronger(fence->getOrdering()) ? "release" : "fence", shape,
                  {});
    }
    if (instruction.isAtomic())
      fail(Status::InvalidPtx, "the emulator does not know atomic accesses");

    llvm::StringRef name = instruction.getOpcodeName();
    auto *call = dyn_cast<llvm::CallInst>(&instruction);
    if (call && !call->getIntrinsicID())
      fail(Status::InvalidPtx, "the emulator does not know this call: it runs only intrinsics");
    if (call)
      name = llvm::Intrinsic::getBaseName(call->getIntrinsicID()).drop_front(llvm::StringRef("llvm.").size());
    std::vector<Value> operands;
    for (const llvm::Use &operand : call ? call->args() : instruction.operands())
      if (!operand->getType()->isMetadataTy())
        operands.push_back(valueOf(operand));
    if (auto slots = rename(instruction, shape, operands))
      return withSlots(shape, *slots);
    if (name.consume_front("vector.reduce."))
      return readReduction(name, shape, operands);
    uint64_t detail = 0;
    if (auto *comparison = dyn_cast<llvm::CmpInst>(&instruction))
      detail = comparison->getPredicate();
    if (isa<llvm::LoadInst, llvm::StoreInst>(instruction))
      detail = llvm::getLoadStoreAlignment(&instruction).value();
    return emit(name.str(), shape, std::move(operands), detail);
  }

  void addEdge(const llvm::BasicBlock *from, const llvm::BasicBlock *to, uint64_t when = 0) {
    Edge edge{when, positions[to], uint64_t(positions[to]) << 32};
    // Lanes that go round again wait for the rest of the loop's body, and an inner loop goes first.
    if (const llvm::Loop *loop = loops.getLoopFor(to); loops.isLoopHeader(to) && loop->contains(from))
      edge.rank = uint64_t(edge.target + loop->getNumBlocks() - 1) << 32 | ~edge.target;
    llvm::DenseSet<uint32_t> overwritten;
    std::vector<std::pair<uint32_t, uint32_t>> copies;
    for (const llvm::PHINode &phi : to->phis())
      for (auto [slot, source] :
           llvm::zip(valueOf(&phi).slots, valueOf(phi.getIncomingValueForBlock(from)).slots)) {
        if (slot == source)
          continue;
        const bool saved = overwritten.contains(source);
        if (saved)
          edge.copies.emplace_back(kernel.slots++, source);
        copies.emplace_back(slot, saved ? kernel.slots - 1 : source);
        overwritten.insert(slot);
      }
    llvm::append_range(edge.copies, copies);
    kernel.blocks.back().edges.push_back(std::move(edge));
  }

  void readBlock(const llvm::BasicBlock &source) {
    Block &block = kernel.blocks.emplace_back();
    for (const llvm::Instruction &instruction : source) {
      if (auto place = places.getInstructionLocation(&instruction))
        line = place->Start.Line + 1;
      block.lines.push_back(line);
      if (auto *branch = dyn_cast<llvm::BranchInst>(&instruction)) {
        if (branch->isConditional())
          block.condition = valueOf(branch->getCondition()).slots[0];
        for (unsigned way = 0; way < branch->getNumSuccessors(); ++way)
          addEdge(&source, branch->getSuccessor(way), 1);
      } else if (auto *choice = dyn_cast<llvm::SwitchInst>(&instruction)) {
        block.condition = valueOf(choice->getCondition()).slots[0];
        for (const auto &way : choice->cases())
          addEdge(&source, way.getCaseSuccessor(), way.getCaseValue()->getZExtValue());
        addEdge(&source, choice->getDefaultDest());
      } else if (!isa<llvm::PHINode, llvm::ReturnInst>(instruction)) {
        values[&instruction] = readInstruction(instruction);
      }
    }
  }

  llvm::Function &function;
  const llvm::DataLayout &layout;
  const llvm::AsmParserContext &places;
  Addresses addresses;
  Kernel &kernel;
  llvm::LoopInfo loops;
  std::vector<llvm::BasicBlock *> order;
  std::map<const llvm::BasicBlock *, uint32_t> positions;
  std::map<const llvm::Value *, Value> values;

  std::map<uint64_t, uint32_t> constants;
  uint32_t line = 1;
  bool flushes = false;
};

} // namespace

Program::Program(std::string_view source, GlobalMemory &memory) : text(source) {
  if (text.starts_with("\177ELF"))
    fail(Status::InvalidPtx, "the emulator runs a kernel's LLVM IR as text, and this is a code object");
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  llvm::AsmParserContext places;
  const std::unique_ptr<llvm::Module> module =
      llvm::parseAssemblyString(text, error, context, nullptr, &places);
  if (!module)
    fail(Status::InvalidPtx, "IR line %d: %s\n%s", error.getLineNo(), error.getMessage().str().c_str(),
         quoteLine(text, std::max(error.getLineNo(), 1)).c_str());
  std::string complaint;
  if (llvm::raw_string_ostream stream(complaint); llvm::verifyModule(*module, &stream))
    fail(Status::InvalidPtx, "the IR is not valid: %.400s", complaint.c_str());
  if (!module->getTargetTriple().isAMDGCN())
    fail(Status::InvalidPtx, "the IR's target triple is '%s', not amdgcn",
         module->getTargetTriple().str().c_str());
  const Addresses globals = placeGlobals(*module, memory, *this);
  for (llvm::Function &function : *module)
    if (function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL && !function.isDeclaration()) {
      kernels.emplace_back().text = text;
      KernelReader(function, places, globals, kernels.back()).read();
    }
}

} // namespace nautilus::emulator::amd
