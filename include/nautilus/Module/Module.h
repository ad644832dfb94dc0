// The compiled artefact: kernels, and the plan for launching them.
#pragma once

#include "nautilus/Module/Element.h"

#include <span>
#include <string>
#include <vector>

namespace nautilus {

/// An integer expression of the dynamic sizes, in postfix order, with the language's arithmetic.
struct SizeExpr {
  enum class Op : uint8_t {
    Constant,
    Size,
    Add,
    Sub,
    Mul,
    FloorDiv,
    Mod,
    Min,
    Max,
    Less,
    LessEqual,
    Equal,
    Where
  };
  struct Token {
    Op op = Op::Constant;
    int64_t value = 0; // a constant, or a position in Module::sizes
  };
  std::vector<Token> tokens;

  int64_t evaluate(std::span<const int64_t> sizes) const;
};

struct Buffer {
  std::string name;
  Element element = Element::F32;
  std::vector<SizeExpr> shape;
};

/// One parameter of a kernel: 8 bytes, or 128 for a tensor map. Buffers are numbered through the Module's
/// inputs, then its results, then the variant's temporaries.
struct Argument {
  enum class Kind : uint8_t { Pointer, Stride, Size, TensorMap };
  Kind kind = Kind::Pointer;
  uint32_t buffer = 0;
  uint32_t dimension = 0;    // Stride, which counts elements
  SizeExpr value;            // Size
  std::vector<uint32_t> box; // TensorMap: an extent for each dimension, outermost first; zero fill
  uint32_t swizzleBytes = 0; // TensorMap: 0, 32, 64 or 128
};

/// A GPU kernel runs on a one-dimensional grid of `tasks` blocks, or at most one a processor if persistent.
/// A CPU kernel is `void(const int64_t *arguments, int64_t firstTask, int64_t endTask, void *scratch)`, with
/// `scratchBytes` private to the thread and aligned to 64. With no tasks, nothing is launched.
struct Launch {
  std::string kernel;
  SizeExpr tasks;
  std::vector<Argument> arguments;
  uint32_t threads = 0;
  uint64_t scratchBytes = 0; // on a GPU, dynamic shared memory
  bool persistent = false;
  int32_t registers = -1, spillBytes = -1; // the assembler's report, if there was one
  /// It runs so many times. Its Size arguments may read one more size than the Module has: the count, from 1.
  SizeExpr steps = {{{SizeExpr::Op::Constant, 1}}};
};

/// What a variant asks of one buffer's layout.
struct Requirement {
  uint32_t buffer = 0;
  bool contiguousRows = false;
  uint32_t alignmentBytes = 1; // of the base, and of each stride but the last
};

struct Temporary {
  Buffer buffer;
  uint32_t slot = 0; // those of one slot are never live together, and share memory
};

struct Variant {
  /// A guarded variant needs every dynamic size and every dimension in [1, 2^30], and its requirements met.
  bool guarded = false;
  std::vector<Requirement> requirements;
  std::vector<Temporary> temporaries;
  std::vector<Launch> launches;
  std::string assembly; // PTX
  std::string binary;   // a cubin, where the assembler was installed, or the CPU's relocatable object
};

struct DynamicSize {
  std::string name;
  int64_t typical = 0;
};

struct Module {
  std::string name, target;
  std::string features; // what the CPU's code needs of the host, as LLVM spells it
  std::vector<DynamicSize> sizes;
  std::vector<Buffer> inputs, results;
  std::vector<Variant> variants; // tried in order

  /// A result that is named like an input is written in place there. This gives that input's position.
  std::optional<size_t> inputUpdatedBy(size_t result) const {
    for (size_t input = 0; input < inputs.size(); ++input)
      if (inputs[input].name == results[result].name)
        return input;
    return std::nullopt;
  }
};

} // namespace nautilus
