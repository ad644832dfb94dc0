#include "Instructions.h"

using namespace mlir;

namespace nautilus {

Value GpuInstructions::constant(int64_t value, Type type) {
  return arith::ConstantOp::create(*this, isa<FloatType>(type) ? TypedAttr(getFloatAttr(type, value))
                                                               : TypedAttr(getIntegerAttr(type, value)));
}

Value GpuInstructions::digit(Value value, int64_t stride, int64_t extent) {
  return arith::RemUIOp::create(*this, arith::DivUIOp::create(*this, value, int32(stride)), int32(extent));
}

Value GpuInstructions::resize(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (auto extension = value.getDefiningOp<arith::ExtSIOp>();
      extension && extension.getIn().getType() == type)
    return extension.getIn();
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtSIOp::create(*this, type, value);
  return arith::TruncIOp::create(*this, type, value);
}

Registers GpuInstructions::toWords(ValueRange elements) {
  Type element = elements.front().getType();
  int64_t bytes = bytesInMemory(element), perWord = std::clamp<int64_t>(4 / bytes, 1, elements.size());
  Registers words;
  for (size_t first = 0; first < elements.size(); first += perWord) {
    if (bytes == 8) {
      Value bits = LLVM::BitcastOp::create(*this, getI64Type(), elements[first]);
      words.append(
          {resize(bits, getI32Type()), resize(arith::ShRUIOp::create(*this, bits, int64(32)), getI32Type())});
      continue;
    }
    if (Value pair = bytes == 2 && perWord == 2 ? packPair(elements[first], elements[first + 1]) : Value()) {
      words.push_back(pair);
      continue;
    }
    Type type = getIntegerType(bytes * perWord == 4 ? 32 : 16);
    Value word;
    for (int64_t i = 0; i < perWord; ++i) {
      Value bits = LLVM::BitcastOp::create(*this, getIntegerType(element.getIntOrFloatBitWidth()),
                                           elements[first + i]);
      if (bits.getType() != type)
        bits = arith::ExtUIOp::create(*this, type, bits);
      word = i ? arith::OrIOp::create(*this, word,
                                      arith::ShLIOp::create(*this, bits, constant(8 * bytes * i, type)))
               : bits;
    }
    words.push_back(word);
  }
  return words;
}

Registers GpuInstructions::fromWords(ValueRange words, Type element, int64_t count) {
  int64_t bytes = bytesInMemory(element);
  Registers elements;
  for (int64_t i = 0; i < count; ++i) {
    Value bits = words[i * bytes / 4];
    if (bytes == 8) {
      Value high = arith::ShLIOp::create(*this, resize(words[2 * i + 1], getI64Type()), int64(32));
      bits = arith::OrIOp::create(*this, high, arith::ExtUIOp::create(*this, getI64Type(), bits));
    } else if (int64_t shift = i * bytes % 4 * 8) {
      bits = arith::ShRUIOp::create(*this, bits, constant(shift, bits.getType()));
    }
    bits = resize(bits, getIntegerType(8 * bytes));
    elements.push_back(element.isInteger(1)
                           ? compare(arith::CmpIPredicate::ne, bits, constant(0, getI8Type()))
                           : LLVM::BitcastOp::create(*this, element, bits));
  }
  return elements;
}

Value GpuInstructions::shuffleXor(Value value, int64_t laneMask) {
  Registers words = toWords(value);
  for (Value &word : words)
    word = shuffleWordXor(resize(word, getI32Type()), laneMask);
  return fromWords(words, value.getType(), 1).front();
}

} // namespace nautilus
