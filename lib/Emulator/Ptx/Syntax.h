// PTX as written: names are not yet resolved, and opcodes mean nothing yet. Views point into the text.
#pragma once

#include "Ptx/Types.h"

#include <array>
#include <map>
#include <string_view>
#include <vector>

namespace nautilus::emulator::syntax {

struct Operand {
  enum Kind : uint8_t { Name, Integer, Single, Double, Vector, Pair, Address } kind = Name;
  bool negated = false;
  std::string_view name;
  /// A constant's bits, or what is added to a name.
  uint64_t value = 0;
  /// The parts of `{a, b}`, `a|b` or `[a, {b, c}]`.
  std::vector<Operand> items;
};

struct Statement {
  unsigned line = 0;
  unsigned scope = 0;
  std::optional<Operand> guard;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
};

enum class Space : uint8_t { Generic, Global, Shared, SharedCluster, Local, Param };

struct Variable {
  std::string_view name;
  Space space = Space::Global;
  uint64_t alignment = 1;
  uint64_t bytes = 0;
  /// An array of shared memory whose size the launch gives.
  bool dynamic = false;
  std::vector<uint8_t> initialiser;
};

struct RegisterDeclaration {
  Type type;
  /// `%r<4>` declares %r0 to %r3; zero stands for one register of just that name.
  uint64_t count;
};

/// A pair of braces. Inline assembly brings its own registers and labels.
struct Scope {
  unsigned parent = 0;
  std::map<std::string_view, RegisterDeclaration> registers;
  std::map<std::string_view, unsigned> labels;
};

using Extent = std::array<unsigned, 3>;
inline uint64_t volume(const Extent &extent) { return uint64_t(extent[0]) * extent[1] * extent[2]; }

/// The directives between a kernel's parameters and its body; zero where one is absent.
struct Bounds {
  Extent mostThreads{}, requiredThreads{}, requiredCluster{};
  unsigned fewestBlocks = 0, mostRegisters = 0;
};

struct Entry {
  std::string_view name;
  unsigned lastLine = 0;
  Bounds bounds;
  std::vector<Variable> parameters, variables;
  std::vector<Scope> scopes;
  std::vector<Statement> statements;
};

struct File {
  std::string_view target;
  std::vector<Variable> variables;
  std::vector<Entry> entries;
};

File parse(std::string_view text);

} // namespace nautilus::emulator::syntax
