#pragma once

#include "nautilus/Dialect/Spec/SpecFile.h"
#include "nautilus/Tuning/Problem.h"

#include <gtest/gtest.h>

namespace nautilus {

inline constexpr const char *kProduct = R"(
  nautilus.spec @product(a: f16[M, K], b: f16[K, N]) static(N = 4096, K = 2048) dynamic(M = 4096) {
    c[m, n] = f16(sum[k](a[m, k] * b[k, n]))
    return c
  })";

inline constexpr const char *kAttention = R"(
  nautilus.spec @attention(q: f16[H, S, D], k: f16[H, T, D], v: f16[H, T, D])
      static(H = 32, D = 128) dynamic(S = 4096, T = 4096) {
    s[h, i, j] = sum[d](q[h, i, d] * k[h, j, d]) / sqrt(D)
    m[h, i] = max[j](s[h, i, j])
    l[h, i] = sum[j](exp(s[h, i, j] - m[h, i]))
    o[h, i, d] = f16(sum[j](exp(s[h, i, j] - m[h, i]) / l[h, i] * v[h, j, d]))
    return o
  })";

class WithProblems : public testing::Test {
protected:
  SpecOp specOf(llvm::StringRef text) {
    return *files.emplace_back(parseSpecText(text, "test.mlir", &context))->getOps<SpecOp>().begin();
  }
  Problem problemOf(llvm::StringRef text, const std::string &target, const SizeMap &sizes = {}) {
    return std::move(*Problem::create(specOf(text), {.target = target, .sizes = sizes}, /*threads=*/1));
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> files;
};

} // namespace nautilus
