// RUN: nautilus-opt %s --nautilus-prepare='sizes=H=6,S=9 target=sm_90' --mlir-print-local-scope | FileCheck %s
// RUN: not nautilus-opt %s --nautilus-prepare 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not nautilus-opt %s --nautilus-prepare='sizes=H=6,Q=1' 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not nautilus-opt %s --nautilus-pipeline='target=abacus' 2>&1 | FileCheck %s --check-prefix=TARGET

// CHECK: nautilus.program @f
// CHECK-SAME: x: f32[S, 3]
// CHECK-SAME: sizes = {S = 9 : i64}, target = "sm_90"
// CHECK-NEXT: nautilus.define {{.*}}tensor(empty: i64[0])
// CHECK-NEXT: nautilus.define {{.*}}tensor(y: f32[S, 3])
// CHECK-NEXT: }

// MISSING: size 'H' has no value
// UNKNOWN: 'f' has no size 'Q'
// TARGET: 'abacus' is no target
nautilus.spec @f(x: f32[S, H floordiv G]) static(G = 2) dynamic(S = 100) {
  example x[s, h] = 2 * x[s, h]
  unused[s, h] = x[s, h] + 1
  alsoUnused[s, h] = unused[s, h]
  empty[i < G - H] = i
  y[s, h] = x[s, h] + sum[i](empty[i])
  return y
}
