// The whole stage, on causal attention over packed documents.
// RUN: nautilus-opt %s --nautilus-move-scales --nautilus-lazy-repair --nautilus-tile --tile-clean-up \
// RUN:   --tile-reciprocals --tile-exp2 --tile-skip-repairs --tile-clean-up --tile-fma --tile-clean-up \
// RUN:   | nautilus-opt | FileCheck %s

#h = #nautilus.expr<index(h, 16)>
#i = #nautilus.expr<index(i, S)>
#j = #nautilus.expr<index(j, S)>
#d = #nautilus.expr<index(d, 128)>
#e = #nautilus.expr<index(e, 128)>
#q = #nautilus.expr<tensor(q: f16[16, S, 128])>
#k = #nautilus.expr<tensor(k: f16[16, S, 128])>
#v = #nautilus.expr<tensor(v: f16[16, S, 128])>
#start = #nautilus.expr<tensor(start: i32[S])>
#out = #nautilus.expr<tensor(out: f16[16, S, 128])>
#m = #nautilus.expr<state(m: real)>
#l = #nautilus.expr<state(l: real)>
#o = #nautilus.expr<state(o: real)>
#live = #nautilus.expr<#start[#i] le #j and #j le #i>
#s = #nautilus.expr<where(#live, sum[#d](#q[#h, #i, #d] * #k[#h, #j, #d]) / 8.0, -inf)>
#guard = #nautilus.expr<where(#m == -inf, 0.0, #m)>
#p = #nautilus.expr<exp(#s - #guard)>
#factor = #nautilus.expr<exp(previous(#m) - #guard)>

nautilus.program @attention [#q, #k, #v, #start] -> [#out] attributes {
    aligned = true, precision = "default", sizes = {S = 4096}, target = "sm_90",
    schedule = #schedule.plan<version = 1, tilings = [
      #schedule.tiling<kernel = "main", tiles = {i = 128, j = 128, d = 128, e = 128}, reversed = ["i"]>]>} {
  nautilus.kernel @main parallel [#h, #i, #e] {
    nautilus.loop [#j] live #live {
      nautilus.state #m = max_of #s
      nautilus.state #l = sum #p repair #nautilus.expr<previous(#l) * #factor>
      nautilus.state #o = sum #nautilus.expr<f16(#p) * #v[#h, #j, #e]> repair #nautilus.expr<previous(#o) * #factor>
    }
    nautilus.store #out [#h, #i, #e] = #nautilus.expr<#o / #l> serial []
  }
}

// CHECK-LABEL: tile.kernel @main tasks #nautilus.expr<(S + 127) floordiv 128 * 16>
// CHECK:         tile.load #start[%{{.*}}] along ["i.bound"]
// CHECK:         tile.reduce min_of {{.*}} -> i64
// CHECK:         %[[Q:.*]] = tile.load #q
// CHECK:         scf.for
// CHECK:           %[[K:.*]] = tile.load #k
// CHECK:           %[[S:.*]] = tile.dot %[[Q]], %[[K]]{{.*}}
// CHECK-NOT:       !f32_i_j
// CHECK-NOT:       !i1_i_j
// CHECK:           %[[MASKED:.*]] = tile.shortcut %{{.*}} : i1 gives %[[S]]
// CHECK:             tile.map where
// CHECK-NEXT:        tile.yield
// CHECK:           tile.reduce max_of %[[MASKED]]{{.*}}
// CHECK-NOT:       !f32_i_j
// CHECK:           %[[PARTS:.*]]:2 = tile.shortcut %{{.*}} : !i1_i gives %[[MASKED]]
// CHECK-NEXT:        tile.map sub %[[MASKED]]
// CHECK:           }
// CHECK-NEXT:      %[[X:.*]] = tile.map fma %[[PARTS]]#0, %{{.*}}, %[[PARTS]]#1
// CHECK-NEXT:      %[[P:.*]] = tile.map exp2 %[[X]]
// CHECK-NEXT:      %[[SUM:.*]] = tile.reduce sum %[[P]]
// CHECK-NEXT:      tile.map fma %arg{{.*}}, %[[FACTOR:.*]], %[[SUM]]
// CHECK-NEXT:      %[[ONE:.*]] = tile.map equal %[[FACTOR]]
// CHECK-NEXT:      %[[O:.*]] = tile.shortcut %[[ONE]]
// CHECK:           }
// CHECK-NEXT:      %[[NARROW:.*]] = tile.cast %[[P]]
// CHECK-NEXT:      %[[V:.*]] = tile.load #v
// CHECK-NEXT:      tile.dot %[[NARROW]], %[[V]], %[[O]]
// CHECK-NEXT:      scf.yield{{.*}}
// CHECK-NOT:     !f32_e_i
// CHECK:         tile.map div {{.*}} -> !f32_i
// CHECK-NEXT:    tile.map mul {{.*}} -> !f32_e_i
// CHECK-NEXT:    tile.cast
// CHECK-NEXT:    tile.store %{{.*}} to #out[{{.*}}] along ["", "i", "e"] :
