// A spec prints in its own language, with the bounds that cannot be inferred.
// RUN: nautilus-opt %s | nautilus-opt | FileCheck %s --match-full-lines
// RUN: nautilus-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC

// CHECK:      nautilus.spec @rows(x: bf16[M, N], gain: f32) static(N, W = 3) dynamic(M = 16) {
// CHECK-NEXT:   example gain = 2.5
// CHECK-NEXT:   r[m] = rsqrt(mean[n](x[m, n] ** 2) + 1.0e-05)
// CHECK-NEXT:   y[m, n < N - W] = bf16(where(0 < n and n <= m, x[m, n + W] * r[m] * gain, 0))
// CHECK-NEXT:   return y, r
// CHECK-NEXT: }

// Shorthand is gone from the IR.
// GENERIC: rsqrt(sum[#n{{[0-9]*}}](#x[#m, #n{{[0-9]*}}] ** 2) / N + 1.0e-05)
nautilus.spec @rows(x: bf16[M, N], gain: f32) static(W = 3) dynamic(M = 16) {
  example gain = 2.5
  r[m < M] = rsqrt(mean[n]((x[m, n]) ** 2) + 1e-5)
  y[m, n < N - W] = bf16(where(0 < n <= m, (x[m, n + W] * r[m]) * gain, 0))
  return y, r
}
