#include "nautilus/Module/Error.h"
#include "nautilus/Module/Limits.h"
#include "nautilus/Module/ModuleFile.h"

#include <bit>

namespace nautilus {

static void require(bool condition, const char *otherwise) {
  if (!condition)
    throw InputError(std::string("the module is malformed: ") + otherwise);
}

static void validate(const SizeExpr &expr, const Module &module, bool mayReadStep = false) {
  using Op = SizeExpr::Op;
  require(expr.tokens.size() <= kLongestSizeExpr, "a size's expression is too long");
  size_t depth = 0;
  for (auto [op, value] : expr.tokens) {
    require(op <= Op::Where, "a size's expression has an unknown operator");
    require(op != Op::Size || static_cast<uint64_t>(value) < module.sizes.size() + mayReadStep,
            "an unknown size is used");
    size_t operands = op <= Op::Size ? 0 : op == Op::Where ? 3 : 2;
    require(depth >= operands, "an operator lacks operands");
    depth = depth - operands + 1;
  }
  require(depth == 1, "a size's expression does not give one value");
}

static void validate(const Buffer &buffer, const Module &module) {
  require(buffer.element <= Element::I64, "a tensor has an unknown type");
  require(buffer.shape.size() <= kMostDimensions, "a tensor has too many dimensions");
  for (const SizeExpr &extent : buffer.shape)
    validate(extent, module);
}

static void validate(const Argument &argument, std::span<const Buffer *const> buffers, const Module &module) {
  using Kind = Argument::Kind;
  require(argument.kind <= Kind::TensorMap, "an argument has an unknown kind");
  if (argument.kind == Kind::Size)
    return validate(argument.value, module, /*mayReadStep=*/true);
  require(argument.buffer < buffers.size(), "an argument names an unknown tensor");
  size_t rank = buffers[argument.buffer]->shape.size();
  require(argument.kind != Kind::Stride || argument.dimension < rank, "a stride names an unknown dimension");
  if (argument.kind != Kind::TensorMap)
    return;
  require(argument.box.size() == rank && rank >= 1 && rank <= 5, "a tensor map's box has the wrong rank");
  uint32_t swizzle = argument.swizzleBytes;
  require(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128, "a swizzle has an unknown width");
}

void validate(const Module &module) {
  std::vector<const Buffer *> buffers;
  for (const std::vector<Buffer> *list : {&module.inputs, &module.results})
    for (const Buffer &buffer : *list) {
      validate(buffer, module);
      buffers.push_back(&buffer);
    }
  for (const DynamicSize &size : module.sizes)
    require(size.typical >= 0, "a size is negative");
  require(!module.variants.empty() && !module.variants.back().guarded,
          "it lacks a last variant with no guard");

  const size_t external = buffers.size();
  for (const Variant &variant : module.variants) {
    buffers.resize(external);
    for (const Temporary &temporary : variant.temporaries) {
      validate(temporary.buffer, module);
      require(temporary.slot < variant.temporaries.size(), "a temporary has an unknown slot");
      buffers.push_back(&temporary.buffer);
    }
    for (const Requirement &requirement : variant.requirements) {
      require(requirement.buffer < buffers.size(), "a guard names an unknown tensor");
      require(std::has_single_bit(requirement.alignmentBytes), "an alignment is no power of two");
    }
    for (const Launch &launch : variant.launches) {
      validate(launch.tasks, module);
      validate(launch.steps, module);
      require(launch.scratchBytes <= kMostBufferBytes, "a kernel asks for too much scratch memory");
      for (const Argument &argument : launch.arguments)
        validate(argument, buffers, module);
    }
  }
}

} // namespace nautilus
