// A Module written by hand, with every kind of record.
#pragma once

#include "nautilus/Module/Module.h"

namespace nautilus {

inline SizeExpr constant(int64_t value) { return {{{SizeExpr::Op::Constant, value}}}; }
inline SizeExpr size(int64_t position) { return {{{SizeExpr::Op::Size, position}}}; }

inline SizeExpr applied(SizeExpr::Op op, std::initializer_list<SizeExpr> operands) {
  SizeExpr whole;
  for (const SizeExpr &operand : operands)
    whole.tokens.insert(whole.tokens.end(), operand.tokens.begin(), operand.tokens.end());
  whole.tokens.push_back({op});
  return whole;
}

/// (x: f16[M, N], scale: f32[2 * M]) -> y: f32[M, 8], through t: f32[M, N] and u: i8[M] in one slot, and v.
inline Module sampleModule() {
  using Kind = Argument::Kind;
  const SizeExpr m = size(0), n = size(1);
  Variant aligned{.guarded = true, .assembly = "text", .binary = std::string("\0\1\xff", 3)};
  aligned.requirements = {{0, true, 16}, {1, true, 16}, {2, true, 16}, {3, true, 16}};
  aligned.temporaries = {
      {{"t", Element::F32, {m, n}}, 0}, {{"u", Element::I8, {m}}, 0}, {{"v", Element::I8, {n}}, 1}};
  aligned.launches = {{.kernel = "first",
                       .tasks = m,
                       .arguments = {{.kind = Kind::TensorMap, .box = {8, 64}, .swizzleBytes = 128},
                                     {.kind = Kind::Pointer, .buffer = 5}},
                       .threads = 128,
                       .scratchBytes = 4096,
                       .persistent = true,
                       .registers = 40,
                       .spillBytes = 0}};
  Variant general;
  general.launches = {{.kernel = "any",
                       .tasks = m,
                       .arguments = {{.kind = Kind::Pointer},
                                     {.kind = Kind::Stride, .dimension = 0},
                                     {.kind = Kind::Stride, .dimension = 1},
                                     {.kind = Kind::Size, .value = applied(SizeExpr::Op::Add, {m, n})}}},
                      {.kernel = "stepped", .tasks = n, .steps = m}};
  return {.name = "sample",
          .target = "sm_90",
          .sizes = {{"M", 100}, {"N", 64}},
          .inputs = {{"x", Element::F16, {m, n}},
                     {"scale", Element::F32, {applied(SizeExpr::Op::Mul, {constant(2), m})}}},
          .results = {{"y", Element::F32, {m, constant(8)}}},
          .variants = {aligned, general}};
}

} // namespace nautilus
