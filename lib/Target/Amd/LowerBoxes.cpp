// A factor's box is read through a window that starts at its corner and ends with its last row inside the
// tensor. The scalar unit moves the window from trip to trip, a thread's offsets never change, and the
// hardware checks the bounds.
#include "Lowering.h"

#include "nautilus/Target/Elementwise.h"
#include "nautilus/Target/Number.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus::amd {

/// No window is longer, and a lane whose column is outside the tensor reads from this offset on.
static constexpr int64_t kLongestWindow = 1 << 30;

void Lowering::lower(tile::LoadOp load) {
  Access access = accessOf(load);
  int64_t width = widthOf(access), elementBytes = bytesOf(access.tensor.element());
  std::optional<Box> box = isWanted && width * elementBytes >= 4 ? boxOf(access) : std::nullopt;
  if (!box)
    return GpuLowering::lower(load);

  auto number = [&](Value value) { return Number(b, value); };
  tile::Axis rows = box->rows, columns = box->columns;
  Expr length = access.tensor.shape().back();
  // Rows must not overlap, or one past the end would reach into the window.
  Number stride = number(box->rowBytes),
         longestRow = atMost(number(sizeOf(length)), columns.extent) * elementBytes;
  Value fits = b.both(box->startsInside, (stride >= longestRow) & (stride < kLongestWindow / rows.extent));
  if (box->columnsLeft && length.asInteger().value_or(1) % width)
    fits = b.both(fits, (number(box->columnsLeft) & (width - 1)).equals(0));

  Number rowBytes = select(number(fits), stride.resize(32), 0);
  Value window = b.window(box->corner, number(box->rowsLeft) * rowBytes);
  Registers runs;
  for (int64_t row : llvm::seq(layouts.registersOf(rows)))
    for (int64_t column = 0; column < layouts.registersOf(columns); column += width) {
      Number across = number(positionOfThread(columns)) + layouts.positionOfRegister(columns, column);
      Number start = number(positionOfThread(rows)) * rowBytes + across * elementBytes;
      if (box->columnsLeft)
        start = select(across < number(box->columnsLeft), start, kLongestWindow);
      runs.push_back(b.toVector(b.loadFromWindow(
          window, start + rowBytes * layouts.positionOfRegister(rows, row), width * elementBytes)));
    }

  // A box that fits no window has had an empty one. Both ways give whole runs, so that nothing has to wait
  // for a load where they meet.
  SmallVector<int64_t> order = layouts.project({rows, columns}, access.axes);
  auto byAddress = [&] {
    // Through a shuffle, or LLVM would keep this rare way's addresses in registers all through the loop.
    llvm::SaveAndRestore afresh(thread, b.digit(b.shuffleXor(thread, 0), 1, computingThreads()));
    GpuLowering::lower(load);
    Registers others;
    for (size_t first = 0; first < order.size(); first += width)
      others.push_back(b.toVector(b.toWords(llvm::map_to_vector(
          ArrayRef(order).slice(first, width), [&](int64_t index) { return values.at(load)[index]; }))));
    return others;
  };
  Registers words;
  for (Value run : choose(usually(fits), [&] { return runs; }, byAddress))
    words.append(b.fromVector(run));
  Type element = registerTypeOf(access.tensor.element(), b.getContext());
  for (auto [index, value] : llvm::zip(order, b.fromWords(words, element, order.size())))
    values[load][index] = value;
}

} // namespace nautilus::amd
