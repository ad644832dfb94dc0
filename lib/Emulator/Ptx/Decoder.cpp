#include "Ptx/Decoder.h"

#include "Fault.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

namespace nautilus::emulator {

using syntax::Operand;

Instruction Decoder::decode(const syntax::Statement &next) {
  statement = &next;
  modifiers = next.modifiers;
  position = 0;
  Instruction instruction{.line = next.line};
  instruction.guard = next.guard ? source(*next.guard, Type::Pred) : constant(1, Type::Pred);
  touches.clear();
  for (auto family : {decodeMove, decodeComparison, decodeConversion, decodeLoadStore, decodeControl,
                      decodeCollective, decodeBarrier, decodeMBarrier, decodeBulkCopy, decodeAsyncCopy,
                      decodeTensorMapEdit, decodeTensorCore, decodeIntegerPair})
    if ((instruction.execute = family(*this, instruction)))
      break;
  if (!instruction.execute && std::ranges::any_of(modifiers, [](auto name) { return !!parseType(name); })) {
    const Type type = instruction.type = takeType();
    instruction.execute =
        (isFloat(type) ? decodeFloatArithmetic : decodeIntegerArithmetic)(*this, instruction, type);
  }
  if (!instruction.execute)
    refuse("the emulator does not know this instruction");
  if (!modifiers.empty())
    refuse("the emulator does not know '." + std::string(modifiers[0]) + "' on this instruction");
  if (hasOperand())
    refuse("too many operands");
  instruction.touches = touches;
  return instruction;
}

void Decoder::refuse(const std::string &why) const {
  fail(Status::InvalidPtx, "PTX line %u: %s\n%s", statement->line, why.c_str(),
       kernel.quote(statement->line).c_str());
}

bool Decoder::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  return found != modifiers.end() && (modifiers.erase(found), true);
}

int Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return int(&choice - choices.begin());
  return -1;
}

int Decoder::requireOneOf(std::initializer_list<std::string_view> choices) {
  if (int found = takeOneOf(choices); found >= 0)
    return found;
  std::string names;
  for (std::string_view choice : choices)
    names += (names.empty() ? "." : " or .") + std::string(choice);
  refuse("the emulator knows this instruction only with " + names);
}

std::string_view Decoder::takePrefixed(std::string_view prefix) {
  for (std::string_view modifier : modifiers)
    if (modifier.starts_with(prefix))
      return take(modifier), modifier;
  return {};
}

Type Decoder::takeType() {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = parseType(modifier))
      return take(modifier), *type;
  refuse("a type is missing");
}

Space Decoder::takeSpace() {
  constexpr Space spaces[] = {Space::Generic, Space::Global, Space::Global,
                              Space::Shared,  Space::Shared, Space::SharedCluster,
                              Space::Local,   Space::Param,  Space::Param};
  return spaces[1 + takeOneOf({"global", "const", "shared", "shared::cta", "shared::cluster", "local",
                               "param", "param::entry"})];
}

bool Decoder::takeOrdering() {
  takeOneOf({"cta", "cluster", "gpu", "sys"});
  return takeOneOf({"relaxed", "acquire", "release", "acq_rel", "sc"}) == 0;
}

const Operand &Decoder::peek() const {
  if (!hasOperand())
    refuse("an operand is missing");
  return statement->operands[position];
}

const Operand &Decoder::next() {
  const Operand &operand = peek();
  ++position;
  return operand;
}

bool Decoder::atPredicate() {
  const Declared *declared = peek().kind == Operand::Name ? findRegister(peek().name) : nullptr;
  return declared && declared->type == Type::Pred;
}

Register Decoder::allocate(bool wide) {
  Register where{kernel.slots, wide};
  kernel.slots += wide ? 2 : 1;
  return where;
}

const Decoder::Declared *Decoder::findRegister(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint64_t number = ~0ull;
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);
  for (unsigned scope = statement->scope;; scope = entry.scopes[scope].parent) {
    const auto &declarations = entry.scopes[scope].registers;
    auto found = declarations.find(name);
    if (found == declarations.end() || found->second.count) {
      found = declarations.find(stem);
      if (found != declarations.end() && number >= found->second.count)
        found = declarations.end();
    }
    if (found != declarations.end()) {
      auto [known, isNew] = registers.try_emplace({scope, name});
      if (isNew)
        known->second = {allocate(bitsOf(found->second.type) == 64), found->second.type};
      return &known->second;
    }
    if (scope == 0)
      return nullptr;
  }
}

std::optional<Register> Decoder::findSpecial(std::string_view name) {
  constexpr std::string_view names[] = {
      "%tid",           "%ntid",           "%ctaid",       "%nctaid",           "%clusterid",
      "%cluster_ctaid", "%cluster_nctaid", "%nclusterid",  "%cluster_ctarank",  "%cluster_nctarank",
      "%laneid",        "%warpid",         "%lanemask_lt", "%dynamic_smem_size"};
  if (auto known = specials.find(name); known != specials.end())
    return known->second;
  const bool hasAxis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const auto *found = std::ranges::find(names, name.substr(0, name.size() - (hasAxis ? 2 : 0)));
  const auto which = Special(found - names);
  if (found == std::end(names) || hasAxis != (which < Special::Rank))
    return std::nullopt;
  kernel.specials.push_back({allocate(false), which, hasAxis ? unsigned(name.back() - 'x') : 0});
  return specials[name] = kernel.specials.back().where;
}

Register Decoder::use(const Declared &declared, const Operand &operand, Type type, Fit fit, bool writes) {
  const unsigned has = bitsOf(declared.type), needs = bitsOf(type);
  if (has != needs && (fit == Exact || has < needs || type == Type::Pred))
    refuse(format("'%s' has %u bits, where %u are needed", std::string(operand.name).c_str(), has, needs));
  if (operand.value || (operand.negated && (writes || type != Type::Pred)))
    refuse("a register cannot be offset or negated here");
  touches.push_back({declared.where.slot, writes});
  return {declared.where.slot, declared.where.wide, operand.negated};
}

Register Decoder::constant(uint64_t bits, Type type) {
  const bool wide = bitsOf(type) == 64;
  if (type == Type::Pred)
    bits = bits ? allLanes : 0;
  auto [known, isNew] = constants.try_emplace({wide ? bits : uint32_t(bits), wide});
  if (isNew)
    kernel.constants.push_back({known->second = allocate(wide), bits});
  return known->second;
}

bool Decoder::isConstant(Register where) const {
  return std::ranges::any_of(kernel.constants,
                             [&](const auto &known) { return known.where.slot == where.slot; });
}

Register Decoder::source(const Operand &operand, Type type, Fit fit) {
  const bool converts = type == Type::F32 || type == Type::F64;
  switch (operand.kind) {
  case Operand::Integer:
    return constant(converts ? encodeFloat(type, double(int64_t(operand.value))) : operand.value, type);
  case Operand::Single:
    return constant(
        type == Type::F64 ? encodeFloat(type, decodeFloat(Type::F32, operand.value)) : operand.value, type);
  case Operand::Double:
    return constant(converts ? encodeFloat(type, std::bit_cast<double>(operand.value)) : operand.value, type);
  case Operand::Name:
    if (const Declared *declared = findRegister(operand.name))
      return use(*declared, operand, type, fit, false);
    if (auto symbol = symbols.find(operand.name); symbol != symbols.end())
      return constant(symbol->second + operand.value, type);
    if (operand.name == "%globaltimer") // There is no clock, so time stands still.
      return constant(0, type);
    if (std::optional<Register> special = findSpecial(operand.name); special && bitsOf(type) <= 32)
      return *special;
    refuse("'" + std::string(operand.name) + "' is not declared");
  default:
    refuse("expected a register or a constant");
  }
}

Register Decoder::result(const Operand &operand, Type type, Fit fit) {
  if (operand.name == "_") {
    if (!sink)
      sink = allocate(true);
    return {sink->slot, bitsOf(type) == 64};
  }
  const Declared *declared = operand.kind == Operand::Name ? findRegister(operand.name) : nullptr;
  if (!declared)
    refuse("the result must be a declared register");
  return use(*declared, operand, type, fit, true);
}

void Decoder::resultAndPredicate(Instruction &instruction, Type type) {
  const Operand &operand = next();
  const bool both = operand.kind == Operand::Pair;
  instruction.d = result(both ? operand.items[0] : operand, type);
  instruction.p = result(both ? operand.items[1] : Operand{.name = "_"}, Type::Pred);
}

std::vector<Register> Decoder::vector(size_t count, Type type, Fit fit, bool writes) {
  const Operand &operand = next();
  const bool braced = operand.kind == Operand::Vector;
  if (count != (braced ? operand.items.size() : 1))
    refuse(format("expected a vector of %zu registers", count));
  std::vector<Register> list;
  for (size_t i = 0; i < count; ++i) {
    const Operand &item = braced ? operand.items[i] : operand;
    list.push_back(writes ? result(item, type, fit) : source(item, type, fit));
  }
  return list;
}

std::vector<Register> Decoder::sources(size_t count, Type type, Fit fit) {
  return vector(count, type, fit, false);
}
std::vector<Register> Decoder::results(size_t count, Type type, Fit fit) {
  return vector(count, type, fit, true);
}

uint64_t Decoder::immediate() {
  if (peek().kind != Operand::Integer)
    refuse("expected an integer constant");
  return next().value;
}

Register Decoder::address(uint64_t &offset) {
  if (peek().kind != Operand::Address)
    refuse("expected an address in brackets");
  Operand base = next().items[0];
  offset = std::exchange(base.value, 0);
  const bool isRegister = base.kind == Operand::Name && findRegister(base.name);
  return source(base, isRegister ? Type::B32 : Type::B64, OrWider);
}

Register Decoder::address(std::vector<Register> &offsets) {
  uint64_t offset;
  const Register base = address(offset);
  offsets.push_back(constant(offset, Type::B64));
  return base;
}

void Decoder::claimForProduct(const std::vector<Register> &list) {
  for (Register where : list)
    matrixSlots.insert(where.slot);
  touches.clear();
}

unsigned Decoder::label() {
  const std::string_view name = next().name;
  for (unsigned scope = statement->scope;; scope = entry.scopes[scope].parent) {
    if (auto found = entry.scopes[scope].labels.find(name); found != entry.scopes[scope].labels.end())
      return found->second;
    if (scope == 0)
      refuse("there is no label '" + std::string(name) + "'");
  }
}

} // namespace nautilus::emulator
