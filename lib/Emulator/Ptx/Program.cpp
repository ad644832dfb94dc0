#include "Ptx/Program.h"

#include "Fault.h"
#include "Machine/GlobalMemory.h"
#include "Machine/Limits.h"
#include "Ptx/Decoder.h"
#include "Ptx/Target.h"

#include <algorithm>

namespace nautilus::emulator {
namespace {

uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

void collectNames(const syntax::Operand &operand, std::set<std::string_view> &names) {
  if (!operand.name.empty() && operand.name[0] != '%')
    names.insert(operand.name);
  for (const syntax::Operand &item : operand.items)
    collectNames(item, names);
}

/// Gives parameters, and the shared and local variables that the kernel names, their addresses.
void layOut(const syntax::File &file, const syntax::Entry &entry, Kernel &kernel, Symbols &symbols) {
  auto place = [&](const syntax::Variable &variable, uint32_t &end, uint32_t base, uint32_t limit) {
    const uint64_t address = alignUp(base + end, variable.alignment);
    if (address - base + variable.bytes > limit)
      fail(Status::InvalidPtx, "kernel %s: '%s' passes the %u bytes that its state space has",
           kernel.name.c_str(), std::string(variable.name).c_str(), limit);
    end = uint32_t(address - base + variable.bytes);
    return uint32_t(symbols[variable.name] = address);
  };
  for (const syntax::Variable &parameter : entry.parameters)
    kernel.parameters.push_back(
        {place(parameter, kernel.parameterBytes, 0, limits::parameterBytes), uint32_t(parameter.bytes)});

  std::set<std::string_view> named;
  for (const syntax::Statement &statement : entry.statements)
    for (const syntax::Operand &operand : statement.operands)
      collectNames(operand, named);
  for (bool dynamic : {false, true})
    for (const auto *variables : {&file.variables, &entry.variables})
      for (const syntax::Variable &variable : *variables) {
        if (variable.dynamic != dynamic || !named.contains(variable.name))
          continue;
        if (variable.space == Space::Shared)
          place(variable, kernel.staticSharedBytes, sharedBase, limits::defaultSharedBytes);
        else if (variable.space == Space::Local)
          place(variable, kernel.localBytes, 0, limits::localBytes);
      }
  kernel.mostDynamicSharedBytes = limits::defaultSharedBytes - kernel.staticSharedBytes;
}

/// Ranks instructions in reverse postorder, so that a join comes after both arms wherever they were laid out.
/// The later successor is searched first, which puts a loop's exit after its body.
void rank(std::vector<Instruction> &code, const syntax::Entry &entry) {
  std::vector<bool> seen(code.size());
  std::vector<uint32_t> stack{0};
  uint32_t next = code.size();
  seen[0] = true;
  while (!stack.empty()) {
    const uint32_t at = stack.back();
    const Instruction &instruction = code[at];
    const bool guarded = at < entry.statements.size() && entry.statements[at].guard;
    const bool branches = instruction.execute == branch;
    int successor = -1;
    if ((guarded || (!branches && instruction.execute != leave)) && !seen[at + 1])
      successor = int(at + 1);
    if (branches && !seen[instruction.offset])
      successor = std::max(successor, int(instruction.offset));
    if (successor < 0) {
      code[at].rank = --next;
      stack.pop_back();
    } else {
      seen[successor] = true;
      stack.push_back(successor);
    }
  }
}

/// Leaves in each instruction only the registers that a wgmma uses, directly or through moves.
void keepMatrixTouches(std::vector<Instruction> &code, std::set<uint32_t> slots) {
  for (size_t before = 0; before != slots.size();) {
    before = slots.size();
    for (const Instruction &instruction : code)
      if (instruction.renames && instruction.touches.size() == 2 &&
          (slots.contains(instruction.d.slot) || slots.contains(instruction.a.slot)))
        slots.insert({instruction.d.slot, instruction.a.slot});
  }
  for (Instruction &instruction : code) {
    std::erase_if(instruction.touches, [&](Touch touch) { return !slots.contains(touch.slot); });
    instruction.touches.shrink_to_fit();
  }
}

} // namespace

std::string Kernel::quote(unsigned line) const { return quoteLine(text, line); }

Program::Program(std::string_view source, unsigned capability, GlobalMemory &memory) : text(source) {
  const syntax::File file = syntax::parse(text);
  const Target target(file.target, capability);
  try {
    Symbols globals;
    auto allocateGlobals = [&](const std::vector<syntax::Variable> &variables, Symbols &symbols) {
      for (const syntax::Variable &variable : variables) {
        if (variable.space != Space::Global)
          continue;
        const uint64_t address = memory.allocate(std::max<uint64_t>(variable.bytes, 1));
        allocations.push_back(symbols[variable.name] = address);
        std::ranges::copy(variable.initialiser, memory.forHost(address, variable.bytes, true));
      }
    };
    allocateGlobals(file.variables, globals);

    for (const syntax::Entry &entry : file.entries) {
      Kernel &kernel = kernels.emplace_back(Kernel{std::string(entry.name), text, entry.bounds});
      Symbols symbols = globals;
      allocateGlobals(entry.variables, symbols);
      layOut(file, entry, kernel, symbols);
      Decoder decoder(entry, symbols, kernel);
      for (const syntax::Statement &statement : entry.statements) {
        kernel.code.push_back(decoder.decode(statement));
        if (const char *needed = target.lacks(statement))
          decoder.refuse(format("this instruction needs the target %s", needed));
      }
      kernel.code.push_back(decoder.decode({.line = entry.lastLine, .opcode = "ret"}));
      rank(kernel.code, entry);
      keepMatrixTouches(kernel.code, decoder.matrixSlots);
    }
  } catch (...) {
    for (uint64_t address : allocations)
      memory.release(address);
    throw;
  }
}

} // namespace nautilus::emulator
