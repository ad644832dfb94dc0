// PTX decoded once for execution. Registers, constants and special registers all become slots of a warp's
// register file, so a handler never asks what kind of operand it has.
#pragma once

#include "Ptx/Syntax.h"

#include <string>

namespace nautilus::emulator {

class GlobalMemory;
struct Instruction;
struct Warp;
using syntax::Extent;
using syntax::Space;

constexpr unsigned warpSize = 32;
/// One bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask allLanes = ~0u;
/// The first KiB of a block's shared memory belongs to the system.
constexpr uint32_t sharedBase = 1024;

enum class Step : uint8_t { Next, Jumped, Blocked };
using Handler = Step (*)(Warp &, const Instruction &, Mask);

/// A slot is 32 words. A 64-bit value takes two slots, and a predicate is a Mask in a slot's first word.
struct Register {
  uint32_t slot = 0;
  bool wide = false;
  bool negated = false;
};

/// A register that an instruction reads or writes, and that some wgmma may own.
struct Touch {
  uint32_t slot;
  bool writes;
};

struct Instruction {
  Handler execute = nullptr;
  Register guard;
  /// The result, a second result, and the sources in PTX's order. An address is `a` plus `offset`.
  Register d, p, a, b, c, e;
  uint32_t line = 0;
  /// Diverged lanes run in the order of their instructions' ranks, which lets them meet again.
  uint32_t rank = 0;
  Type type = Type::B32, sourceType = Type::B32, otherType = Type::B32;
  Space space = Space::Generic;
  Rounding rounding = Rounding::NearestEven;
  /// A plain move, which the assembler makes disappear by giving both sides one register.
  bool renames = false;
  /// Each family of instructions gives these two its own meaning.
  uint32_t mode = 0, flags = 0;
  uint64_t offset = 0;
  /// The registers of vector operands.
  std::vector<Register> list, otherList;
  std::vector<Touch> touches;
  /// What to record for a barrier, copy or tensor-core instruction when it runs.
  std::string form;
};

/// The special registers that differ between warps or launches. Those before Rank have an axis.
enum class Special : uint8_t {
  Thread,
  BlockSize,
  Block,
  GridSize,
  Cluster,
  BlockInCluster,
  ClusterSize,
  ClusterCount,
  Rank,
  RankCount,
  Lane,
  WarpIndex,
  LanesBelow,
  DynamicSharedBytes,
};

struct Kernel {
  struct Parameter {
    uint32_t offset, bytes;
  };
  struct Constant {
    Register where;
    uint64_t bits;
  };
  struct SpecialUse {
    Register where;
    Special which;
    unsigned axis;
  };

  std::string name;
  std::string_view text;
  syntax::Bounds bounds;
  std::vector<Instruction> code;
  std::vector<Parameter> parameters;
  std::vector<Constant> constants;
  std::vector<SpecialUse> specials;
  uint32_t slots = 0, parameterBytes = 0, localBytes = 0;
  /// Includes the padding before the dynamic array.
  uint32_t staticSharedBytes = 0;
  /// Set by cuFuncSetAttribute.
  uint32_t mostDynamicSharedBytes = 0;
  bool usesWarpGroups = false;

  /// The text of a line, shortened, for a message.
  std::string quote(unsigned line) const;
};

struct Program {
  Program(std::string_view text, unsigned capability, GlobalMemory &memory);
  Program(const Program &) = delete;

  std::string text;
  std::vector<Kernel> kernels;
  /// The addresses of its variables in global memory.
  std::vector<uint64_t> allocations;
};

} // namespace nautilus::emulator
