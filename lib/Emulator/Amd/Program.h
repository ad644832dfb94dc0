// LLVM IR for gfx942, decoded once for execution. Each element of a value has a slot in a wave's register
// file, and so has each constant. Shuffles, and insertions and extractions at constant places, only rename
// slots.
#pragma once

#include "Machine/GlobalMemory.h"
#include "Ptx/Types.h"

#include <functional>
#include <list>
#include <vector>

namespace nautilus::emulator::amd {

struct Wave;

constexpr unsigned waveSize = 64;
/// One bit for each lane of a wave.
using Mask = uint64_t;
constexpr Mask allLanes = ~0ull;

enum AddressSpace : unsigned { Flat = 0, Global = 1, Lds = 3, ReadOnly = 4, BufferResource = 8 };

/// A scalar or a vector. A buffer resource has two elements: its base, and its size in bytes.
struct Value {
  std::vector<uint32_t> slots;
  /// Of one element. The bits of a slot above these are zero.
  unsigned bits = 0;
  /// Empty for integers and pointers.
  std::optional<Type> format;
  unsigned space = Flat;
  /// For a constant integer.
  std::optional<uint64_t> known;

  /// A scalar stands for every element.
  uint32_t slot(size_t element) const { return slots[slots.size() == 1 ? 0 : element]; }
  unsigned bytes() const { return slots.size() * bits / 8; }
  uint64_t ones() const { return ~0ull >> (64 - bits); }
};

/// An instruction, free of LLVM's types.
struct Operation {
  /// An opcode, or an intrinsic's name without "llvm." and the overloaded types.
  std::string name;
  Value result;
  std::vector<Value> operands;
  /// A comparison's predicate, an access's alignment, or the scale of an index.
  uint64_t detail = 0;
  /// Whether the kernel asks for subnormal f32 numbers to be flushed to zero.
  bool flushes = false;
};

/// What an instruction does to a wave's active lanes.
using Action = std::function<void(Wave &)>;

/// Each family gives an empty action for an operation that is not its own, or a form that it does not know.
Action bindInteger(const Operation &operation);
Action bindReal(const Operation &operation);
Action bindMove(const Operation &operation);
Action bindMemory(const Operation &operation);
Action bindCrossLane(const Operation &operation);
Action bindMatrix(const Operation &operation);
Action bindControl(const Operation &operation);

struct Step {
  Action action;
  uint32_t line;
};

struct Edge {
  /// The condition's value that takes this edge. The last edge of a block takes all others.
  uint64_t when = 0;
  uint32_t target = 0;
  /// Lanes that have taken the edge of the least rank run first, so diverged lanes meet again.
  uint64_t rank = 0;
  /// The target's phis, as pairs of a slot and its source, in an order that overwrites no source too early.
  std::vector<std::pair<uint32_t, uint32_t>> copies;
};

struct Block {
  std::vector<Step> steps;
  /// Of all its instructions, with or without a step.
  std::vector<uint32_t> lines;
  uint32_t condition = 0;
  /// None if the block returns.
  std::vector<Edge> edges;
};

struct Kernel {
  std::string name;
  std::vector<Value> parameters;
  /// Slots and their values.
  std::vector<std::pair<uint32_t, uint64_t>> constants;
  std::vector<Block> blocks;
  uint32_t slots = 0, staticLdsBytes = 0;
  unsigned fewestThreads = 1, mostThreads = 1024;
  std::string_view text;
};

struct Program {
  /// Fails for text that is not valid IR for gfx942, or that holds an unknown instruction.
  Program(std::string_view source, GlobalMemory &memory);
  Program(const Program &) = delete;

  std::string text;
  std::list<Kernel> kernels;
  /// Each frees the memory of a global variable.
  std::vector<std::shared_ptr<void>> variables;
};

} // namespace nautilus::emulator::amd
