// Turns the statements of one kernel into Instructions. A family's decoder takes the modifiers that it knows,
// in any order; one that is left over is an error.
#pragma once

#include "Ptx/Program.h"

#include <initializer_list>
#include <set>

namespace nautilus::emulator {

/// Each variable's address in its own state space.
using Symbols = std::map<std::string_view, uint64_t>;

class Decoder {
public:
  Decoder(const syntax::Entry &entry, const Symbols &symbols, Kernel &kernel)
      : kernel(kernel), entry(entry), symbols(symbols) {}

  Instruction decode(const syntax::Statement &next);
  [[noreturn]] void refuse(const std::string &why) const;

  std::string_view opcode() const { return statement->opcode; }
  bool take(std::string_view modifier);
  /// The position in `choices` of the one that is present, or -1.
  int takeOneOf(std::initializer_list<std::string_view> choices);
  int requireOneOf(std::initializer_list<std::string_view> choices);
  void require(std::string_view modifier) { requireOneOf({modifier}); }
  /// The modifier that starts so, or nothing.
  std::string_view takePrefixed(std::string_view prefix);
  /// The first type that is left.
  Type takeType();
  Space takeSpace();
  /// Takes a memory order and a scope. Returns whether the order was `relaxed`.
  bool takeOrdering();

  size_t operandCount() const { return statement->operands.size(); }
  bool hasOperand() const { return position < operandCount(); }
  /// Operands are consumed from left to right.
  const syntax::Operand &peek() const;
  const syntax::Operand &next();
  /// Whether the next operand is a predicate register.
  bool atPredicate();
  /// Loads, stores and conversions allow registers wider than their type.
  enum Fit { Exact, OrWider };
  Register source(const syntax::Operand &operand, Type type, Fit fit = Exact);
  Register result(const syntax::Operand &operand, Type type, Fit fit = Exact);
  Register source(Type type, Fit fit = Exact) { return source(next(), type, fit); }
  Register result(Type type, Fit fit = Exact) { return result(next(), type, fit); }
  /// `d` or `d|p`.
  void resultAndPredicate(Instruction &instruction, Type type);
  /// A vector of `count` registers; one alone may go without braces.
  std::vector<Register> sources(size_t count, Type type, Fit fit = Exact);
  std::vector<Register> results(size_t count, Type type, Fit fit = Exact);
  uint64_t immediate();
  /// The base register of `[base + offset]`.
  Register address(uint64_t &offset);
  /// `[base + offset]` where the instruction has no room for an offset: it goes to the end of `offsets`.
  Register address(std::vector<Register> &offsets);
  Register constant(uint64_t bits, Type type);
  bool isConstant(Register where) const;
  /// The carry flag of extended-precision arithmetic.
  Register carry() { return carryFlag ? *carryFlag : *(carryFlag = allocate(false)); }
  unsigned label();
  /// Marks registers of this instruction as a wgmma's, whose handler checks them itself.
  void claimForProduct(const std::vector<Register> &list);

  Kernel &kernel;
  /// The slots that wgmma instructions use as accumulator or A.
  std::set<uint32_t> matrixSlots;

private:
  struct Declared {
    Register where;
    Type type;
  };
  Register allocate(bool wide);
  const Declared *findRegister(std::string_view name);
  std::optional<Register> findSpecial(std::string_view name);
  Register use(const Declared &declared, const syntax::Operand &operand, Type type, Fit fit, bool writes);
  std::vector<Register> vector(size_t count, Type type, Fit fit, bool writes);

  const syntax::Entry &entry;
  const Symbols &symbols;
  const syntax::Statement *statement = nullptr;
  std::vector<std::string_view> modifiers;
  size_t position = 0;
  std::vector<Touch> touches;
  std::map<std::pair<unsigned, std::string_view>, Declared> registers;
  std::map<std::pair<uint64_t, bool>, Register> constants;
  std::map<std::string_view, Register> specials;
  std::optional<Register> sink, carryFlag;
};

/// Each family returns the instruction's handler, or null if the opcode is not one of its own.
Handler decodeMove(Decoder &, Instruction &);
Handler decodeComparison(Decoder &, Instruction &);
Handler decodeConversion(Decoder &, Instruction &);
Handler decodeFloatArithmetic(Decoder &, Instruction &, Type);
Handler decodeIntegerArithmetic(Decoder &, Instruction &, Type);
Handler decodeIntegerPair(Decoder &, Instruction &);
Handler decodeLoadStore(Decoder &, Instruction &);
Handler decodeControl(Decoder &, Instruction &);
Handler decodeCollective(Decoder &, Instruction &);
Handler decodeBarrier(Decoder &, Instruction &);
Handler decodeMBarrier(Decoder &, Instruction &);
Handler decodeAsyncCopy(Decoder &, Instruction &);
Handler decodeBulkCopy(Decoder &, Instruction &);
Handler decodeTensorMapEdit(Decoder &, Instruction &);
Handler decodeTensorCore(Decoder &, Instruction &);

/// The handlers that give a kernel's control flow its shape.
Step branch(Warp &, const Instruction &, Mask);
Step leave(Warp &, const Instruction &, Mask);

} // namespace nautilus::emulator
