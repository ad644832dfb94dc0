// The whole stage on textbook attention, one pass at a time through printed text.
// RUN: nautilus-opt %examples/attention.mlir --nautilus-prepare=target=sm_90 \
// RUN:   | nautilus-opt --nautilus-normalise | nautilus-opt --nautilus-expand-scans \
// RUN:   | nautilus-opt --nautilus-outline-reductions | nautilus-opt --nautilus-regroup-products \
// RUN:   | nautilus-opt --nautilus-choose-fusion | nautilus-opt --nautilus-form-kernels -o %t
// RUN: FileCheck %s --check-prefix=UNFUSED < %t
// RUN: nautilus-opt %t --nautilus-hoist-factors | nautilus-opt --nautilus-fuse-loops 2> %t.remarks \
// RUN:   | nautilus-opt --nautilus-split-indices | nautilus-opt --nautilus-find-live \
// RUN:   | nautilus-opt --nautilus-choose-splits | nautilus-opt --nautilus-split-reductions \
// RUN:   | nautilus-opt --nautilus-shape-products | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t.remarks

// UNFUSED:         nautilus.kernel @o parallel [#b, #h, #i, #d]
// UNFUSED-COUNT-3: nautilus.loop [#j]
// UNFUSED-NOT:     repair

// CHECK:      nautilus.kernel @o parallel [#b, #h, #i, #d]
// CHECK-NEXT: nautilus.loop [#j] {
// CHECK-NEXT: #m = max_of #nautilus.expr<[[S:sum\[#d2\]\(.*\) \* 0.088[0-9]*]]>
// CHECK-NEXT: #l = sum #nautilus.expr<exp([[S]] - where(#m == -inf, 0.0, #m))>
// CHECK-SAME:   repair #nautilus.expr<previous(#l) * exp(previous(#m) - where(#m == -inf, 0.0, #m))>
// CHECK-NEXT: #o_sum = sum #nautilus.expr<f16(exp([[S]] - where(#m == -inf, 0.0, #m))) * #v[#b, #h, #j, #d]>
// CHECK-SAME:   repair #nautilus.expr<previous(#o_sum) * exp(previous(#m) - where(#m == -inf, 0.0, #m))>
// CHECK-NEXT: }
// CHECK-NEXT: nautilus.store #o

// REMARK: 'l' has the repair previous(l) * exp(previous(m) - where(m == -inf, 0.0, m))
// REMARK: 'o_sum' is multiplied by
// REMARK: 'o_sum' has the repair previous(o_sum) * exp(
