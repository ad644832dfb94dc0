// A product that adds to another's result needs no wait between them, even across trips.
// RUN: nautilus-opt %s --nautilus-choose-orders --nautilus-pipeline-loops | FileCheck %s

!sum = !tile.of<i:128, n:128, f32>
!left = !tile.of<i:128, j:64, f16>
!right = !tile.of<j:64, n:128, f16>
!a = !simt.slot<"a", 4 x [<!left along "j">, <!right along "j">]>
!b = !simt.slot<"b", 4 x [<!left along "j">, <!right along "j">]>
#y = #nautilus.expr<tensor(y: f32[128, 128])>

nautilus.program @continued [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "sm_90",
    schedule = #schedule.plan<version = 1, roles = [
      #schedule.roles<kernel = "y", warps = 8, producer = true, slots = 4, overlap = true>]>} {
  tile.kernel @y tasks #nautilus.expr<1> attributes {simt.layouts = {
      i = #simt.layout<8 threads by 4, 2 registers, 8 threads by 32>,
      n = #simt.layout<2 registers, 4 threads by 1, 16 registers>}} {
  ^bb0(%task: i64):
    %begin = arith.constant 0 : i64
    %step = arith.constant 1 : i64
    %end = arith.constant 9 : i64
    %zero = arith.constant 0.0 : f32
    %zeros = tile.broadcast %zero : f32 -> !sum
    %total = scf.for %trip = %begin to %end step %step iter_args(%sum = %zeros) -> (!sum) : i64 {
      %a = simt.get : !a
      %0 = simt.product %a[0], %a[1] into %sum rows "i" : (!a, !a, !sum) -> !sum
      %1 = simt.wait pending 0(%0) : (!sum) -> !sum
      simt.release %a : !a
      %b = simt.get : !b
      %2 = simt.product %b[0], %b[1] into %1 rows "i" : (!b, !b, !sum) -> !sum
      %3 = simt.wait pending 0(%2) : (!sum) -> !sum
      simt.release %b : !b
      scf.yield %3 : !sum
    }
    tile.store %total to #y[%begin, %begin] along ["i", "n"] : !sum, (i64, i64)
  }
}

// CHECK:      orders = {j = ["product.j", "product.j.2", "wait.j@1", "wait.j.2@1"]}
// CHECK:      %[[OUT:.*]]:3 = scf.for {{.*}} iter_args(%[[SUM:.*]] = %{{.*}}, %[[OLD_A:.*]] = %{{.*}}, %[[OLD_B:.*]] = %{{.*}}) ->
// CHECK-NEXT:   %[[A:.*]] = simt.get : !a_slot
// CHECK-NEXT:   %[[FIRST:.*]] = simt.product {{.*}} into %[[SUM]]
// CHECK-NEXT:   %[[B:.*]] = simt.get : !b_slot
// CHECK-NEXT:   %[[SECOND:.*]] = simt.product {{.*}} into %[[FIRST]]
// CHECK-NEXT:   simt.wait pending 2()
// CHECK-NEXT:   simt.release %[[OLD_A]]
// CHECK-NEXT:   simt.release %[[OLD_B]]
// CHECK-NEXT:   scf.yield %[[SECOND]], %[[A]], %[[B]]
// CHECK:      %[[TOTAL:.*]] = simt.wait pending 0(%[[OUT]]#0)
// CHECK-NEXT: simt.release %[[OUT]]#1
// CHECK-NEXT: simt.release %[[OUT]]#2
// CHECK-NEXT: tile.store %[[TOTAL]]
