#include "Instructions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace nautilus::amd {

Value Instructions::intrinsic(const Twine &name, Type result, ValueRange operands) {
  StringAttr whole = getStringAttr("llvm." + name);
  if (result)
    return LLVM::CallIntrinsicOp::create(*this, result, whole, operands).getResult(0);
  LLVM::CallIntrinsicOp::create(*this, whole, operands);
  return {};
}

Value Instructions::toVector(ValueRange elements) {
  if (elements.size() == 1)
    return elements.front();
  Value vector = LLVM::PoisonOp::create(*this, VectorType::get(elements.size(), elements.front().getType()));
  for (auto [index, element] : llvm::enumerate(elements))
    vector = LLVM::InsertElementOp::create(*this, vector, element, int32(index));
  return vector;
}

Registers Instructions::fromVector(Value vector) {
  auto type = dyn_cast<VectorType>(vector.getType());
  if (!type)
    return {vector};
  Registers elements;
  for (int64_t index : llvm::seq(type.getNumElements()))
    elements.push_back(LLVM::ExtractElementOp::create(*this, vector, int32(index)));
  return elements;
}

/// As a vector, which LLVM packs with one instruction.
Value Instructions::packPair(Value low, Value high) {
  if (!low.getDefiningOp<arith::TruncFOp>())
    return {};
  return LLVM::BitcastOp::create(*this, getI32Type(), toVector({low, high}));
}

Type Instructions::typeOfAccess(int64_t bytes) {
  return bytes <= 4 ? Type(getIntegerType(8 * bytes)) : VectorType::get(bytes / 4, getI32Type());
}

Registers Instructions::load(unsigned space, Value address, int64_t bytes) {
  Value pointer = LLVM::IntToPtrOp::create(*this, getType<LLVM::LLVMPointerType>(space), address);
  auto loaded = LLVM::LoadOp::create(*this, typeOfAccess(bytes), pointer, bytes);
  // No kernel reads what it writes.
  loaded.setInvariant(space == kGlobalSpace);
  return fromVector(loaded);
}

void Instructions::store(unsigned space, Value address, ValueRange elements, Value predicate) {
  int64_t bytes = bytesInMemory(elements.front().getType()) * elements.size();
  Value data = toVector(toWords(elements));
  if (bytes == 1)
    data = resize(data, getI8Type());
  InsertionGuard guard(*this);
  if (predicate)
    setInsertionPointToStart(scf::IfOp::create(*this, predicate).thenBlock());
  LLVM::StoreOp::create(
      *this, data, LLVM::IntToPtrOp::create(*this, getType<LLVM::LLVMPointerType>(space), address), bytes);
}

/// There are no predicated loads, and a branch around each would keep them from overlapping.
Registers Instructions::loadGlobal(Value address, Type element, int64_t count, Value predicate) {
  if (predicate) {
    Value zeros =
        LLVM::AddressOfOp::create(*this, getType<LLVM::LLVMPointerType>(kGlobalSpace), kZerosSymbol);
    address = arith::SelectOp::create(*this, predicate, address,
                                      LLVM::PtrToIntOp::create(*this, getI64Type(), zeros));
  }
  return fromWords(load(kGlobalSpace, address, bytesInMemory(element) * count), element, count);
}

void Instructions::storeGlobal(Value address, ValueRange elements, Value predicate) {
  store(kGlobalSpace, address, elements, predicate);
}

Value Instructions::loadShared(Value address, Type element) {
  return fromWords(load(kSharedSpace, address, bytesInMemory(element)), element, 1).front();
}

void Instructions::storeShared(Value address, ValueRange elements, Value predicate) {
  store(kSharedSpace, address, elements, predicate);
}

Value Instructions::window(Value address, Value bytes) {
  // The descriptor's last word: raw 32-bit data, with the format that makes it valid.
  constexpr int64_t kRawWords = 7 << 12 | 4 << 15;
  constexpr unsigned kDescriptorSpace = 8;
  Value pointer = LLVM::IntToPtrOp::create(*this, getType<LLVM::LLVMPointerType>(kGlobalSpace), address);
  return intrinsic("amdgcn.make.buffer.rsrc", getType<LLVM::LLVMPointerType>(kDescriptorSpace),
                   {pointer, constant(0, getI16Type()), resize(bytes, getI64Type()), int32(kRawWords)});
}

Registers Instructions::loadFromWindow(Value window, Value offset, int64_t bytes) {
  return fromVector(
      intrinsic("amdgcn.raw.ptr.buffer.load", typeOfAccess(bytes), {window, offset, int32(0), int32(0)}));
}

Value Instructions::shuffleWordXor(Value word, int64_t laneMask) {
  Value lane = arith::XOrIOp::create(*this, digit(threadId(), 1, kWaveLanes), int32(laneMask));
  return intrinsic("amdgcn.ds.bpermute", getI32Type(), {multiply(lane, 4), word});
}

Value Instructions::allInWarp(Value predicate) {
  Value fails = arith::XOrIOp::create(*this, predicate, constant(-1, getI1Type()));
  return compare(arith::CmpIPredicate::eq, intrinsic("amdgcn.ballot", getI64Type(), fails), int64(0));
}

void Instructions::barrier() {
  LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::release, "workgroup");
  intrinsic("amdgcn.s.barrier", {});
  LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::acquire, "workgroup");
}

void Instructions::endGroup() {
  constexpr int64_t kVector = 2, kScalar = 4, kTranscendental = 0x400;
  intrinsic("amdgcn.sched.barrier", {}, int32(kVector | kScalar | kTranscendental));
}

void Instructions::waitForShared(int64_t pending) {
  constexpr int64_t kOtherCountersFull = 0xC07F, kMostPending = 15;
  intrinsic("amdgcn.s.waitcnt", {}, int32(kOtherCountersFull | std::min(pending, kMostPending) << 8));
}

void Instructions::setUrgent(bool isUrgent) {
  intrinsic("amdgcn.s.setprio", {}, constant(isUrgent, getI16Type()));
}

Value Instructions::approximate(Kind function, ValueRange inputs) {
  return function == Kind::Exp2 ? intrinsic("amdgcn.exp2", getF32Type(), inputs) : Value();
}

Value Instructions::matrixProduct(Type factors, ValueRange left, ValueRange right, Value accumulator) {
  auto type = VectorType::get(4, factors.isF16() ? factors : getI16Type());
  Value first = LLVM::BitcastOp::create(*this, type, toVector(left)),
        second = LLVM::BitcastOp::create(*this, type, toVector(right));
  return intrinsic(factors.isF16() ? "amdgcn.mfma.f32.16x16x16f16" : "amdgcn.mfma.f32.16x16x16bf16.1k",
                   accumulator.getType(), {first, second, accumulator, int32(0), int32(0), int32(0)});
}

} // namespace nautilus::amd
