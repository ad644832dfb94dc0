// NumPy's format: a magic string, a version, the length of the header, a Python dictionary, and the data.
#include "nautilus/Module/Error.h"
#include "nautilus/Tensors/TensorFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::StringRef;

namespace nautilus {

static constexpr std::pair<Element, llvm::StringLiteral> kTypeCodes[] = {
    {Element::F16, "f2"}, {Element::F32, "f4"}, {Element::F64, "f8"}, {Element::I1, "b1"},
    {Element::I8, "i1"},  {Element::UI8, "u1"}, {Element::I32, "i4"}, {Element::I64, "i8"}};

/// What follows `'key':`.
static StringRef valueOf(StringRef header, StringRef key) {
  for (const char *quote : {"'", "\""}) {
    StringRef rest = header.split((quote + key + quote).str()).second.ltrim();
    if (rest.consume_front(":"))
      return rest.ltrim();
  }
  throw InputError(("its .npy header lacks '" + key + "'").str());
}

static void readType(StringRef text, StoredTensor &tensor) {
  if (!text.starts_with("'") && !text.starts_with("\""))
    throw InputError("it holds records; save one field, as a plain array");
  StringRef written = text.drop_front().split(text.front()).first, code = written.ltrim("<>|=");
  tensor.bigEndian = written.starts_with(">");
  tensor.isSigned = code.starts_with("i");
  for (auto [element, known] : kTypeCodes)
    if (code == known)
      tensor.element = element;
  if (tensor.element || llvm::is_contained({"i2", "u2", "u4", "u8"}, code)) {
    tensor.width = code[1] - '0';
    return;
  }
  StringRef what = code.starts_with("V")   ? "raw bytes, which is how NumPy saves bfloat16 and 8-bit floats"
                   : code.starts_with("O") ? "Python objects"
                   : code.starts_with("c") ? "complex numbers"
                                           : "not supported";
  throw InputError(
      llvm::formatv("its type '{0}' is {1}; save it as float32 or as integers, or in a .safetensors file",
                    written.take_front(32), what));
}

static Shape readShape(StringRef text) {
  Shape shape;
  bool opened = text.consume_front("(");
  for (int64_t extent = 0; !(text = text.ltrim()).starts_with("-") && !text.consumeInteger(10, extent);) {
    shape.push_back(extent);
    text = text.ltrim("L").ltrim(); // as Python 2 wrote
    text.consume_front(",");
  }
  if (!opened || !text.starts_with(")"))
    throw InputError("its .npy header has a malformed shape");
  return shape;
}

StoredTensor readNpy(std::string_view bytes) {
  StringRef file(bytes);
  auto cutShort = [] { return InputError("the file is cut short inside its header"); };
  if (file.size() < 12)
    throw cutShort();
  int version = static_cast<unsigned char>(file[6]);
  if (version < 1 || version > 3)
    throw InputError(llvm::formatv("it has .npy version {0}; versions 1 to 3 can be read", version));
  size_t start = version == 1 ? 10 : 12;
  size_t length = version == 1 ? llvm::support::endian::read16le(file.data() + 8)
                               : llvm::support::endian::read32le(file.data() + 8);
  if (file.size() - start < length)
    throw cutShort();

  StringRef header = file.substr(start, length), data = file.substr(start + length);
  StoredTensor tensor;
  readType(valueOf(header, "descr"), tensor);
  StringRef order = valueOf(header, "fortran_order");
  tensor.columnMajor = order.starts_with("True");
  if (!tensor.columnMajor && !order.starts_with("False"))
    throw InputError("its .npy header has a malformed 'fortran_order'");
  tensor.shape = readShape(valueOf(header, "shape"));
  uint64_t needed = tensor.neededBytes();
  if (data.size() < needed)
    throw InputError(
        llvm::formatv("the file is cut short: the shape {0} needs {1} bytes of data, and it has {2}",
                      toString(tensor.shape), needed, data.size()));
  tensor.data = data.take_front(needed);
  return tensor;
}

std::string writeNpy(const HostTensor &tensor) {
  const auto *type = llvm::find_if(kTypeCodes, [&](auto pair) { return pair.first == tensor.element; });
  if (type == std::end(kTypeCodes)) {
    HostTensor wide = HostTensor::make(Element::F32, tensor.shape);
    for (size_t i = 0; i < wide.size(); ++i)
      wide.setReal(i, tensor.real(i));
    return writeNpy(wide);
  }
  std::string header = "{'descr': '" + std::string(bytesOf(tensor.element) == 1 ? "|" : "<") +
                       type->second.str() + "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : tensor.shape)
    header += llvm::itostr(extent) + ", ";
  header += ")}";
  // The data starts at a multiple of 64.
  header.append(63 - (10 + header.size()) % 64, ' ').push_back('\n');
  std::string file("\x93NUMPY\1\0\0\0", 10);
  llvm::support::endian::write16le(&file[8], header.size());
  return file + header + tensor.bytes;
}

} // namespace nautilus
