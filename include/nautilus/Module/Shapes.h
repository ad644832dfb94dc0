// What a Module's sizes come to in one call: shapes, guards and workspace. `sizes` follows Module::sizes.
#pragma once

#include "nautilus/Module/Module.h"

namespace nautilus {

using Sizes = std::span<const int64_t>;
using Shape = std::vector<int64_t>;

/// A tensor in the memory of the machine that runs the Module. Strides count elements; with none, it is
/// dense.
struct TensorView {
  void *data = nullptr;
  std::span<const int64_t> shape, strides;
};

/// A workspace starts at a multiple of this, and so does each of its slots.
inline constexpr int64_t kWorkspaceAlignment = 256;

std::vector<int64_t> typicalSizes(const Module &module);

/// An extent that comes out negative is 0.
int64_t extentOf(const Buffer &buffer, size_t dimension, Sizes sizes);
Shape shapeOf(const Buffer &buffer, Sizes sizes);
/// Throws InputError past kMostBufferBytes.
int64_t denseBytes(const Buffer &buffer, Sizes sizes);
/// "[2, 300, 64]"
std::string toString(std::span<const int64_t> shape);

/// Sets each size that is a dimension of an input, and leaves the others as they are. Throws InputError if a
/// shape then differs from the Module's.
void bindSizes(const Module &module, std::span<const TensorView> inputs, std::span<int64_t> sizes);

/// The buffer that an Argument or a Requirement numbers.
const Buffer &bufferOf(const Module &module, const Variant &variant, uint32_t number);

/// In elements. That of a dimension of extent 1 is never multiplied by anything but 0, and is given as 0.
int64_t strideOf(const Buffer &buffer, std::span<const int64_t> strides, size_t dimension, Sizes sizes);

/// Whether the variant's guard holds. Inputs and results that are left out count as dense and aligned.
bool admits(const Module &module, const Variant &variant, Sizes sizes,
            std::span<const TensorView> inputs = {}, std::span<void *const> results = {});

/// Gives `offsets` the start of each slot, and returns the bytes of the whole.
int64_t layOutWorkspace(const Variant &variant, Sizes sizes, std::vector<int64_t> &offsets);

} // namespace nautilus
