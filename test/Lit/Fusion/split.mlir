// A masked loop in four pieces. The merge's term is the repair, with the pieces' states in place of Previous.
// RUN: echo '#schedule.plan<version = 1, fusion = <splits = {y = [4]}>>' > %t
// RUN: nautilus-opt %s --nautilus-prepare=schedule=%t --nautilus-normalise --nautilus-outline-reductions \
// RUN:   --nautilus-choose-fusion --nautilus-form-kernels --nautilus-fuse-loops --nautilus-find-live \
// RUN:   --nautilus-split-reductions | FileCheck %s

// CHECK:      nautilus.kernel @y_pieces parallel [#piece, #m]
// CHECK-NEXT: nautilus.loop [#n] from #nautilus.expr<#piece * 1024> to #nautilus.expr<#piece * 1024 + 1024>
// CHECK-SAME:   live #nautilus.expr<#n lt #len[#m]>
// CHECK:      nautilus.kernel @y parallel [#m]
// CHECK-NEXT: nautilus.loop [#piece] {
// CHECK-NEXT: #y_max = max_of #nautilus.expr<#y_max_partial[#piece, #m]>
// CHECK-NEXT: #y_sum = sum #nautilus.expr<#y_sum_partial[#piece, #m] * exp(#y_max_partial[#piece, #m] - where(
nautilus.spec @masked(x: f32[M, 4096], len: i32[M]) dynamic(M = 2) {
  y[m] = logsumexp[n](where(n < len[m], x[m, n], -inf))
  return y
}
