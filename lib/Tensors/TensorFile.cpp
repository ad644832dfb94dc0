#include "nautilus/Tensors/TensorFile.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/Limits.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace nautilus {

std::vector<StoredTensor> readTensors(std::string_view file) {
  if (file.starts_with("\x93NUMPY"))
    return {readNpy(file)};
  if (file.size() > 8 && file[8] == '{')
    return readSafetensors(file);
  if (file.empty())
    throw InputError("the file is empty");
  if (file.starts_with("PK"))
    throw InputError(
        "this is a zip archive, as numpy.savez and torch.save write; use numpy.save or safetensors");
  if (file.starts_with("version https://git-lfs"))
    throw InputError("this is a Git LFS pointer; `git lfs pull` fetches the file itself");
  throw InputError("this is neither a .npy nor a .safetensors file, or it is cut short");
}

uint64_t StoredTensor::neededBytes() const {
  if (shape.size() > kMostDimensions)
    throw InputError(
        llvm::formatv("it has {0} dimensions, and the limit is {1}", shape.size(), kMostDimensions));
  uint64_t bytes = width;
  for (int64_t extent : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, extent);
  return bytes;
}

/// Calls `visit` with the bits of each element, in row-major order.
template <typename Visit>
static void forEachElement(const StoredTensor &stored, size_t count, Visit visit) {
  const size_t rank = stored.shape.size();
  Shape subscripts(rank), strides(rank, 1);
  for (size_t d = 1; count && d < rank; ++d)
    strides[d] = strides[d - 1] * stored.shape[d - 1];
  for (size_t position = 0, inColumns = 0; position < count; ++position) {
    const char *at = stored.data.data() + (stored.columnMajor ? inColumns : position) * stored.width;
    uint64_t bits = 0;
    for (int64_t i = 0; i < stored.width; ++i)
      bits = bits << 8 | static_cast<unsigned char>(at[stored.bigEndian ? i : stored.width - 1 - i]);
    visit(position, bits);
    for (size_t d = stored.columnMajor ? rank : 0; d-- > 0; subscripts[d] = 0) {
      inColumns += strides[d];
      if (++subscripts[d] < stored.shape[d])
        break;
      inColumns -= strides[d] * stored.shape[d];
    }
  }
}

HostTensor StoredTensor::convertTo(Element wanted) const {
  if (!problem.empty())
    throw InputError(problem);
  if (element == wanted && wanted != Element::I1 && !bigEndian && !columnMajor)
    return {wanted, shape, std::string(data)};

  HostTensor tensor = HostTensor::make(wanted, shape);
  const bool holdsReals = element && isReal(*element);
  forEachElement(*this, tensor.size(), [&](size_t position, uint64_t bits) {
    int64_t integer = element == Element::I1 ? bits != 0
                      : isSigned             ? llvm::SignExtend64(bits, 8 * width)
                                             : bits;
    bool isInteger = isSigned || integer >= 0;
    double real = holdsReals ? decodeReal(bits, *element) : isInteger ? static_cast<double>(integer) : bits;
    if (isReal(wanted))
      return tensor.setReal(position, real);
    if (holdsReals) {
      isInteger = real == std::trunc(real) && std::abs(real) < 0x1p63;
      integer = isInteger ? static_cast<int64_t>(real) : 0;
    }
    if (!isInteger || !tensor.setInteger(position, integer))
      throw InputError(llvm::formatv(
          "its element {0} is {1}, which {2} cannot hold", toString(tensor.subscriptsOf(position)),
          isInteger ? std::to_string(integer) : std::to_string(real), nameOf(wanted)));
  });
  return tensor;
}

} // namespace nautilus
