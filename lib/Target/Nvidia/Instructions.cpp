#include "Instructions.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace nautilus::nvidia {

/// "$3, $4, $5"
static std::string operandList(size_t first, size_t count) {
  return llvm::join(
      llvm::map_range(llvm::seq(first, first + count), [](size_t n) { return "$" + std::to_string(n); }),
      ", ");
}

static StringRef constraintOf(Type type) {
  if (isa<LLVM::LLVMPointerType>(type) || type.isInteger(64))
    return "l";
  return type.isF32() ? "f" : type.isInteger(32) ? "r" : type.isInteger(16) ? "h" : "b";
}

Registers Instructions::assembly(const Twine &text, TypeRange results, ValueRange operands, bool hasEffects,
                                 size_t tied) {
  SmallVector<std::string> constraints;
  for (Type type : results)
    constraints.push_back(("=" + constraintOf(type)).str());
  for (auto [position, operand] : llvm::enumerate(operands))
    constraints.push_back(position < tied ? std::to_string(position) : constraintOf(operand.getType()).str());
  if (hasEffects)
    constraints.push_back("~{memory}");
  SmallVector<Type> returned(results);
  if (results.size() > 1)
    returned = {LLVM::LLVMStructType::getLiteral(context, returned)};
  auto op = LLVM::InlineAsmOp::create(
      *this, returned, operands, getStringAttr(text), getStringAttr(llvm::join(constraints, ",")),
      hasEffects ? getUnitAttr() : UnitAttr(), UnitAttr(),
      LLVM::TailCallKindAttr::get(context, LLVM::TailCallKind::None), LLVM::AsmDialectAttr(), ArrayAttr());
  if (results.size() <= 1)
    return Registers(op.getResults());
  Registers fields;
  for (int64_t field : llvm::seq<int64_t>(results.size()))
    fields.push_back(LLVM::ExtractValueOp::create(*this, op.getRes(), field));
  return fields;
}

Value Instructions::compute(StringRef opcode, Type result, ValueRange operands) {
  return assembly(opcode + " " + operandList(0, operands.size() + 1) + ";", result, operands, false).front();
}

/// Two reals that have just been narrowed are rounded and packed by one instruction.
Value Instructions::packPair(Value low, Value high) {
  auto a = low.getDefiningOp<arith::TruncFOp>(), b = high.getDefiningOp<arith::TruncFOp>();
  if (!a || !b || !a.getIn().getType().isF32() || !b.getIn().getType().isF32())
    return {};
  return compute(low.getType().isF16() ? "cvt.rn.f16x2.f32" : "cvt.rn.bf16x2.f32", getI32Type(),
                 {b.getIn(), a.getIn()});
}

Value Instructions::approximate(Kind function, ValueRange inputs) {
  StringRef opcode = function == Kind::Exp2    ? "ex2.approx.ftz.f32"
                     : function == Kind::Div   ? "div.full.f32"
                     : function == Kind::Rsqrt ? "rsqrt.approx.f32"
                     : function == Kind::Tanh  ? "tanh.approx.f32"
                                               : "";
  return opcode.empty() ? Value() : compute(opcode, getF32Type(), inputs);
}

static std::string pairName(Element byte) { return byte == Element::F8E5M2 ? "e5m2x2" : "e4m3x2"; }

Value Instructions::narrowToByte(Value input, Element to) {
  return resize(compute("cvt.rn.satfinite." + pairName(to) + ".f32", getI16Type(), {input, input}),
                getI8Type());
}

Value Instructions::widenByte(Value input, Element from) {
  return fromWords(compute("cvt.rn.f16x2." + pairName(from), getI32Type(), toWords(input)), getF16Type(), 1)
      .front();
}

/// The type of an access, and its registers from `first` on: ".v2.b32", "{$1, $2}".
static std::pair<std::string, std::string> accessOf(int64_t bytes, size_t first) {
  if (bytes <= 4)
    return {formatv(".b{0}", 8 * bytes), operandList(first, 1)};
  return {formatv(".v{0}.b32", bytes / 4), "{" + operandList(first, bytes / 4) + "}"};
}

static SmallVector<Type> wordsFor(int64_t bytes, Builder &builder) {
  return SmallVector<Type>(llvm::divideCeil(bytes, 4), builder.getIntegerType(bytes < 4 ? 16 : 32));
}

Registers Instructions::loadGlobal(Value address, Type element, int64_t count, Value predicate) {
  int64_t bytes = bytesInMemory(element) * count;
  SmallVector<Type> words = wordsFor(bytes, *this);
  auto [type, registers] = accessOf(bytes, 0);
  Registers operands = {address};
  std::string guard;
  if (predicate) {
    operands.push_back(predicate);
    for (size_t word = 0; word < words.size(); ++word)
      guard += formatv("mov.b{0} ${1}, 0;\n\t", words[word].getIntOrFloatBitWidth(), word);
    guard += formatv("@${0} ", words.size() + 1);
  }
  std::string text = formatv("{0}ld.global.nc{1} {2}, [${3}];", guard, type, registers, words.size());
  return fromWords(assembly(text, words, operands, false), element, count);
}

void Instructions::store(StringRef space, Value address, ValueRange elements, Value predicate) {
  auto [type, registers] = accessOf(bytesInMemory(elements.front().getType()) * elements.size(), 1);
  Registers operands = {address};
  operands.append(toWords(elements));
  std::string guard = predicate ? formatv("@${0} ", operands.size()).str() : "";
  if (predicate)
    operands.push_back(predicate);
  assembly(formatv("{0}st.{1}{2} [$0], {3};", guard, space, type, registers), {}, operands);
}

void Instructions::storeGlobal(Value address, ValueRange elements, Value predicate) {
  store("global", address, elements, predicate);
}

void Instructions::storeShared(Value address, ValueRange elements, Value predicate) {
  store("shared", address, elements, predicate);
}

Value Instructions::loadShared(Value address, Type element) {
  SmallVector<Type> words = wordsFor(bytesInMemory(element), *this);
  auto [type, registers] = accessOf(bytesInMemory(element), 0);
  std::string text = formatv("ld.shared{0} {1}, [${2}];", type, registers, words.size());
  return fromWords(assembly(text, words, address), element, 1).front();
}

void Instructions::storeMatrices(Value address, ValueRange words) {
  assembly("stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};", {},
           {address, words[0], words[1], words[2], words[3]});
}

Registers Instructions::loadMatrices(Value address, bool transposed) {
  return assembly(Twine("ldmatrix.sync.aligned.m8n8.x4") + (transposed ? ".trans" : "") +
                      ".shared.b16 {$0, $1, $2, $3}, [$4];",
                  SmallVector<Type>(4, getI32Type()), address);
}

void Instructions::startCopy(Value to, Value from, int64_t bytes, Value taken, Value predicate) {
  Registers operands = {to, from, taken};
  if (predicate)
    operands.push_back(predicate);
  // Only whole pieces may bypass the first cache.
  assembly(formatv("{0}cp.async.{1}.shared.global [$0], [$1], {2}, $2;", predicate ? "@$3 " : "",
                   bytes == 16 ? "cg" : "ca", bytes),
           {}, operands);
}

/// The end of a product's name, from its contraction on.
static std::string formOf(Type factors, StringRef orders) {
  StringRef name = factors.isF16()                ? "f16"
                   : factors.isBF16()             ? "bf16"
                   : isa<Float8E5M2Type>(factors) ? "e5m2"
                                                  : "e4m3";
  return formatv("k{0}{1}.f32.{2}.{2}", factors.isFloat(8) ? 32 : 16, orders, name);
}

Registers Instructions::warpProduct(Type factors, ValueRange left, ValueRange right, ValueRange accumulator) {
  Registers operands(accumulator);
  llvm::append_range(operands, left);
  llvm::append_range(operands, right);
  return assembly(formatv("mma.sync.aligned.m16n8{0}.f32 {{{1}}, {{{2}}, {{{3}}, {{{4}};",
                          formOf(factors, ".row.col"), operandList(0, 4), operandList(8, 4),
                          operandList(12, 2), operandList(4, 4)),
                  accumulator.getTypes(), operands);
}

static Value shuffle(Instructions &b, Value word, int64_t lane, NVVM::ShflKind kind) {
  return NVVM::ShflOp::create(b, word.getType(), b.int32(-1), word, b.int32(lane), b.int32(31), kind,
                              UnitAttr());
}

Value Instructions::shuffleWordXor(Value word, int64_t laneMask) {
  return shuffle(*this, word, laneMask, NVVM::ShflKind::bfly);
}

Value Instructions::uniform(Value value) { return shuffle(*this, value, 0, NVVM::ShflKind::idx); }

Value Instructions::allInWarp(Value predicate) {
  return NVVM::VoteSyncOp::create(*this, getI1Type(), int32(-1), predicate, NVVM::VoteSyncKind::all);
}

void Instructions::syncWarp() { NVVM::SyncWarpOp::create(*this, int32(-1)); }

void Instructions::barrier(Value id, int64_t threads) {
  NVVM::BarrierOp::create(*this, Type(), id, int32(threads), NVVM::BarrierReductionAttr(), Value());
}

void Instructions::barrierArrive(Value id, int64_t threads) {
  LLVM::CallIntrinsicOp::create(*this, getStringAttr("llvm.nvvm.barrier.cta.arrive.aligned.count"),
                                {id, int32(threads)});
}

// The election stands in the same statement as its use, where the assembler sees that one lane runs it.
void Instructions::byOneLane(const Twine &instruction, ValueRange operands, Value predicate) {
  Registers all(operands);
  std::string narrow = predicate ? formatv("and.pred one, one, ${0};\n\t", all.size()).str() : "";
  if (predicate)
    all.push_back(predicate);
  assembly("{\n\t.reg .pred one;\n\telect.sync _|one, 0xffffffff;\n\t" + narrow + "@one " + instruction +
               "\n\t}",
           {}, all);
}

void Instructions::initBarrier(Value address, int64_t arrivals) {
  byOneLane(formatv("mbarrier.init.shared::cta.b64 [$0], {0};", arrivals), address);
}

void Instructions::arrive(Value address, Value predicate) {
  byOneLane("mbarrier.arrive.shared::cta.b64 _, [$0];", address, predicate);
}

void Instructions::expectBytes(Value address, int64_t bytes) {
  byOneLane(formatv("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {0};", bytes), address);
}

void Instructions::prefetchTensorMap(Value map) { byOneLane("prefetch.tensormap [$0];", map); }

void Instructions::copyToShared(Value destination, Value map, ValueRange coordinates, Value barrier,
                                bool toBothBlocks, Value predicate) {
  Registers operands = {destination, map, barrier};
  llvm::append_range(operands, coordinates);
  if (toBothBlocks)
    operands.push_back(constant(0b11, getI16Type()));
  byOneLane("cp.async.bulk.tensor." + Twine(coordinates.size()) +
                "d.shared::cluster.global.mbarrier::complete_tx::bytes" +
                (toBothBlocks ? ".multicast::cluster" : "") + " [$0], [$1, {" +
                operandList(3, coordinates.size()) + "}], [$2]" +
                (toBothBlocks ? ", $" + std::to_string(operands.size() - 1) : "") + ";",
            operands, predicate);
}

void Instructions::copyToGlobal(Value source, Value map, ValueRange coordinates, Value predicate) {
  Registers operands = {source, map};
  llvm::append_range(operands, coordinates);
  byOneLane("cp.async.bulk.tensor." + Twine(coordinates.size()) + "d.global.shared::cta.bulk_group [$1, {" +
                operandList(2, coordinates.size()) + "}], [$0];",
            operands, predicate);
}

Value Instructions::inBlock(Value address, Value rank) {
  return compute("mapa.shared::cluster.u32", getI32Type(), {address, rank});
}

void Instructions::arriveInCluster(Value address, Value predicate) {
  assembly("@$1 mbarrier.arrive.shared::cluster.b64 _, [$0];", {}, {address, predicate});
}

void Instructions::waitForPhase(Value address, Value parity) {
  assembly("{\n\t.reg .pred done;\nagain:\n\tmbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n\t"
           "@!done bra again;\n\t}",
           {}, {address, parity});
}

void Instructions::fenceAsyncProxy() {
  NVVM::FenceProxyOp::create(*this, NVVM::ProxyKind::async_shared,
                             NVVM::SharedSpaceAttr::get(context, NVVM::SharedSpace::shared_cta));
}

Registers Instructions::fenceProducts(ValueRange registers) {
  return assembly("wgmma.fence.sync.aligned;", registers.getTypes(), registers, true, registers.size());
}

Registers Instructions::waitForProducts(int64_t pending, ValueRange registers) {
  return assembly(formatv("wgmma.wait_group.sync.aligned {0};", pending), registers.getTypes(), registers,
                  true, registers.size());
}

Registers Instructions::matrixProduct(Type factors, int64_t columns, const MatrixOperand &left,
                                      const MatrixOperand &right, ValueRange accumulator) {
  size_t results = columns / 2;
  Registers operands(accumulator);
  std::string setUp;
  auto name = [&](const MatrixOperand &operand, StringRef descriptor) -> std::string {
    size_t first = results + operands.size();
    if (!operand.descriptorLow) {
      operands.append(operand.fragments);
      return "{" + operandList(first, operand.fragments.size()) + "}";
    }
    operands.push_back(operand.descriptorLow);
    setUp += formatv(".reg .b64 {0};\n\tmov.b64 {0}, {{${1}, {2:x}};\n\t", descriptor, first,
                     operand.descriptorHigh);
    return descriptor.str();
  };
  std::string a = name(left, "left"), b = name(right, "right");
  std::string orders = left.descriptorLow ? formatv("{0:d}, {1:d}", left.transposed, right.transposed).str()
                                          : formatv("{0:d}", right.transposed).str();
  std::string text =
      formatv("{{\n\t{0}wgmma.mma_async.sync.aligned.m64n{1}{2} {{{3}}, {4}, {5}, {6:d}, 1, 1{7};\n\t}",
              setUp, columns, formOf(factors, ""), operandList(0, results), a, b, !accumulator.empty(),
              factors.isFloat(8) ? "" : ", " + orders);
  return assembly(text, SmallVector<Type>(results, getF32Type()), operands, true, accumulator.size());
}

} // namespace nautilus::nvidia
