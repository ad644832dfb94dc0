#include "Code.h"

#include "nautilus/Target/Elementwise.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace nautilus::cpu {

Number Code::index(int64_t value) { return of(arith::ConstantOp::create(*this, getI64IntegerAttr(value))); }

Number Code::truth(bool value) { return of(arith::ConstantOp::create(*this, getBoolAttr(value))); }

Type Code::carrierOf(Element element) {
  return bytesOf(element) == 2 ? getI16Type() : registerTypeOf(element, getContext());
}

Number Code::splat(Value value) {
  if (isVector(value))
    return of(value);
  VectorType type = vectorOf(value.getType());
  if (Attribute constant; matchPattern(value, m_Constant(&constant)))
    return of(arith::ConstantOp::create(*this, DenseElementsAttr::get(type, constant)));
  Value one = LLVM::InsertElementOp::create(*this, LLVM::PoisonOp::create(*this, type), value, index(0));
  return of(shuffle(one, one, [](int64_t) { return 0; }));
}

Number Code::ramp(Value first) {
  SmallVector<Attribute> steps;
  for (int64_t lane = 0; lane < lanes; ++lane)
    steps.push_back(getIntegerAttr(first.getType(), lane));
  return splat(first) +
         of(arith::ConstantOp::create(*this, DenseElementsAttr::get(vectorOf(first.getType()), steps)));
}

Number Code::laneMask(Number first, Number end) {
  Number lane = ramp(index(0).resize(32));
  return (lane >= splat(first.resize(32))) & (lane < splat(end.resize(32)));
}

Value Code::shuffle(Value a, Value b, function_ref<int64_t(int64_t)> sourceOfLane) {
  SmallVector<int32_t> mask;
  for (int64_t lane = 0; lane < lanes; ++lane)
    mask.push_back(static_cast<int32_t>(sourceOfLane(lane)));
  return LLVM::ShuffleVectorOp::create(*this, a, b, mask);
}

Value Code::advance(Value pointer, Element element, Value elements) {
  if (isConstantIntValue(elements, 0) && !isVector(elements))
    return pointer;
  Type type = isVector(elements) ? vectorOf(pointer.getType()) : pointer.getType();
  return LLVM::GEPOp::create(*this, type, storedTypeOf(element, false), pointer, elements);
}

Type Code::storedTypeOf(Element element, bool vector) {
  Type type = element == Element::I1 ? getI8Type() : carrierOf(element);
  return vector ? vectorOf(type) : type;
}

Value Code::toStored(Value value) { return of(value).width() == 1 ? of(value).resize(8, false) : value; }

Value Code::fromStored(Value value, Element element) {
  return element == Element::I1 ? !of(value).equals(0) : value;
}

Value Code::load(Value pointer, Element element, bool vector) {
  // Weights that are mapped from a file may start at any byte.
  return fromStored(LLVM::LoadOp::create(*this, storedTypeOf(element, vector), pointer, /*alignment=*/1),
                    element);
}

void Code::store(Value value, Value pointer) {
  value = toStored(value);
  LLVM::StoreOp::create(*this, value, pointer, /*alignment=*/1);
}

void Code::storePastCache(Value vector, Value pointer) {
  vector = toStored(vector);
  LLVM::StoreOp::create(*this, vector, pointer, std::min<unsigned>(64, lanes * of(vector).width() / 8))
      .setNontemporal(true);
}

Block *Code::newBlock(TypeRange arguments) {
  Block &block = getBlock()->getParent()->emplaceBlock();
  for (Type type : arguments)
    block.addArgument(type, getLoc());
  return &block;
}

Values Code::loop(Value first, Value end, Value step, ValueRange start,
                  function_ref<Values(Number, Values)> body) {
  Number enters = of(first) < of(end);
  if (matchPattern(Value(enters), m_Zero()))
    return start;
  if (matchPattern(Value(of(first) + of(step) >= of(end)), m_One()))
    return body(of(first), start);

  Values entering = {first};
  llvm::append_range(entering, start);
  Block *before = getBlock(), *inside = newBlock(ValueRange(entering).getTypes());
  setInsertionPointToEnd(inside);
  Number position = of(inside->getArgument(0));
  Values results = body(position, Values(inside->getArguments().drop_front())), next = {position + of(step)};
  llvm::append_range(next, results);
  Block *after = newBlock(start.getTypes());
  LLVM::CondBrOp::create(*this, of(next[0]) < of(end), inside, next, after, results);
  setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(*this, enters, inside, entering, after, start);
  setInsertionPointToEnd(after);
  return Values(after->getArguments());
}

void Code::loop(Value first, Value end, int64_t step, function_ref<void(Number)> body) {
  loop(first, end, index(step), {}, [&](Number position, const Values &) {
    body(position);
    return Values();
  });
}

Values Code::choose(Value condition, function_ref<Values()> ifTrue, function_ref<Values()> ifFalse) {
  if (APInt known; matchPattern(condition, m_ConstantInt(&known)))
    return known.isZero() ? ifFalse() : ifTrue();
  Block *yes = newBlock(), *no = newBlock(), *after = nullptr;
  LLVM::CondBrOp::create(*this, condition, yes, no);
  for (auto [block, body] : {std::pair(yes, ifTrue), std::pair(no, ifFalse)}) {
    setInsertionPointToEnd(block);
    Values results = body();
    if (!after)
      after = newBlock(ValueRange(results).getTypes());
    LLVM::BrOp::create(*this, results, after);
  }
  setInsertionPointToEnd(after);
  return Values(after->getArguments());
}

void Code::branch(Value condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse) {
  auto run = [](function_ref<void()> body) {
    if (body)
      body();
    return Values();
  };
  choose(condition, [&] { return run(ifTrue); }, [&] { return run(ifFalse); });
}

} // namespace nautilus::cpu
