// Builds a spec without its text, in the terms of the language.
//
// The first mistake sticks: what follows does nothing, and `nautilusBuilderFinish` reports it. So a caller
// may nest these calls freely, and check once.
#pragma once

#include "nautilus-c/compiler.h"

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(modernize-use-using)

/// One thread may use it at a time.
typedef struct NautilusBuilder NautilusBuilder;

/// A size, index, tensor or expression of one builder. It needs no release.
typedef struct NautilusValue {
  uint64_t id;
} NautilusValue;

NautilusStatus nautilusBuilderCreate(const char *name, NautilusBuilder **builder);
void nautilusBuilderRelease(NautilusBuilder *builder);

NautilusValue nautilusBuildStaticSize(NautilusBuilder *builder, const char *name, int64_t value);
NautilusValue nautilusBuildDynamicSize(NautilusBuilder *builder, const char *name, int64_t typical);
/// The next input. `type` is the language's name, such as "f16".
NautilusValue nautilusBuildParameter(NautilusBuilder *builder, const char *name, const char *type,
                                     const NautilusValue *shape, size_t ndim);
NautilusValue nautilusBuildIndex(NautilusBuilder *builder, const char *name, NautilusValue bound);

NautilusValue nautilusBuildInteger(NautilusBuilder *builder, int64_t value);
NautilusValue nautilusBuildReal(NautilusBuilder *builder, double value);
/// Of a parameter or a definition. A scalar is read with no subscripts.
NautilusValue nautilusBuildRead(NautilusBuilder *builder, NautilusValue tensor,
                                const NautilusValue *subscripts, size_t count);
/// An operator, function or cast, as the language spells it: "+", "<=", "not", "exp", "where", "f16".
NautilusValue nautilusBuildApply(NautilusBuilder *builder, const char *function,
                                 const NautilusValue *operands, size_t count);
/// Such as "sum" or "argmax", which bind their indices, or "cumsum" and "softmax", which run along one.
NautilusValue nautilusBuildReduce(NautilusBuilder *builder, const char *reduction,
                                  const NautilusValue *indices, size_t count, NautilusValue body);

/// `name[indices] = value`, which gives a tensor.
NautilusValue nautilusBuildDefine(NautilusBuilder *builder, const char *name, const NautilusValue *indices,
                                  size_t count, NautilusValue value);

/// Checks the whole as the parser would.
NautilusStatus nautilusBuilderFinish(NautilusBuilder *builder, const NautilusValue *results, size_t count,
                                     NautilusSpec **spec);

// NOLINTEND(modernize-use-using)
#ifdef __cplusplus
}
#endif
