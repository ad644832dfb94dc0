#include "Instructions/MatrixDescriptor.h"

#include <bit>
#include <utility>

namespace nautilus::emulator {

MatrixDescriptor::MatrixDescriptor(uint64_t bits, bool transposed) : transposed(transposed) {
  constexpr uint64_t field = 0x3fff, known = field | field << 16 | field << 32 | 3ull << 62;
  if (bits >> 49 & 7)
    violate("the matrix descriptor 0x%016lx has a base offset, which the emulator does not know", bits);
  if (bits & ~known)
    violate("the matrix descriptor 0x%016lx has reserved bits set", bits);
  start = (bits & field) * 16;
  alongRow = (bits >> 16 & field) * 16;
  acrossRows = (bits >> 32 & field) * 16;
  span = bits >> 62 ? 256 >> (bits >> 62) : 16;
  spanShift = std::countr_zero(span);
  if (span == 16 && transposed)
    std::swap(alongRow, acrossRows);
}

void MatrixDescriptor::describe(const std::string &operand, unsigned rows, unsigned rowBytes,
                                std::set<std::string> &forms) const {
  const std::string layout =
      format("%s in shared memory, %s-major, %s", operand.c_str(), transposed ? "MN" : "K",
             span == 16 ? "no swizzle" : format("swizzle %u", span).c_str());
  auto spacing = [&](uint32_t offset) { return offset == 8 * span ? "adjacent" : "apart"; };
  forms.insert(layout);
  if (rowBytes > span)
    forms.insert(layout + ": atoms along a row are " + spacing(alongRow));
  if (rows > 8)
    forms.insert(layout + ": atoms across rows are " + spacing(acrossRows));
  if (start % span)
    forms.insert(layout + ": starts inside a row");
  if (span > 16 && start % (8 * span) >= span)
    forms.insert(layout + ": starts below an atom's first row");
}

} // namespace nautilus::emulator
