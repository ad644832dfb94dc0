// Where each loop rewrite must hold back.
// RUN: nautilus-opt %s --nautilus-move-scales | FileCheck %s --check-prefix=SCALE
// RUN: nautilus-opt %s --nautilus-lazy-repair | FileCheck %s --check-prefix=LAZY
// RUN: nautilus-opt %s --nautilus-tile --tile-clean-up --tile-reciprocals --tile-fma | FileCheck %s

#i = #nautilus.expr<index(i, S)>
#j = #nautilus.expr<index(j, S)>
#e = #nautilus.expr<index(e, 64)>
#x = #nautilus.expr<tensor(x: f32[S, S])>
#r = #nautilus.expr<tensor(r: f32[S])>
#v = #nautilus.expr<tensor(v: f16[S, 64])>
#y = #nautilus.expr<tensor(y: f32[S, 64])>
#m = #nautilus.expr<state(m: real)>
#o = #nautilus.expr<state(o: real)>
#xe = #nautilus.expr<#x[#i, #e]>
#repair = #nautilus.expr<previous(#o) * exp(previous(#m) - #m)>

nautilus.program @p [#x, #r, #v] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {S = 4096}, target = "sm_90",
    schedule = #schedule.plan<version = 1, tilings = [
      #schedule.tiling<kernel = "positive", tiles = {i = 64, j = 64, e = 64}>,
      #schedule.tiling<kernel = "negative", tiles = {i = 64, j = 64, e = 64}>,
      #schedule.tiling<kernel = "no_headroom", tiles = {i = 64, j = 64, e = 64}>,
      #schedule.tiling<kernel = "affine", tiles = {i = 64, e = 64}>,
      #schedule.tiling<kernel = "cancels", tiles = {i = 64, e = 64}>,
      #schedule.tiling<kernel = "exact", tiles = {i = 64, e = 64}>]>} {
  // SCALE-LABEL: kernel @positive
  // SCALE:         #m = max_of #nautilus.expr<#x[#i, #j]>
  // SCALE:         exp((#x[#i, #j] - #m) * 0.25)
  // SCALE:         nautilus.store {{.*}}#o + #m / 4.0
  nautilus.kernel @positive parallel [#i, #e] {
    nautilus.loop [#j] {
      nautilus.state #m = max_of #nautilus.expr<#x[#i, #j] / 4.0>
      nautilus.state #o = sum #nautilus.expr<exp(#x[#i, #j] / 4.0 - #m) * #v[#j, #e]> repair #repair
    }
    nautilus.store #y [#i, #e] = #nautilus.expr<#o + #m> serial []
  }

  // SCALE-LABEL: kernel @negative
  // SCALE:         #m = max_of #nautilus.expr<#x[#i, #j] / -4.0>
  // LAZY-LABEL:  kernel @negative
  // LAZY:          #m_reference = max_of
  // LAZY:          nautilus.store {{.*}}#o * exp(#m_reference - #m) + #m
  nautilus.kernel @negative parallel [#i, #e] {
    nautilus.loop [#j] {
      nautilus.state #m = max_of #nautilus.expr<#x[#i, #j] / -4.0>
      nautilus.state #o = sum #nautilus.expr<f16(exp(#x[#i, #j] / -4.0 - #m)) * #v[#j, #e]> repair #repair
    }
    nautilus.store #y [#i, #e] = #nautilus.expr<#o + #m> serial []
  }

  // 2^8 times 1000 is no f16.
  // LAZY-LABEL: kernel @no_headroom
  // LAZY-NOT:     reference
  nautilus.kernel @no_headroom parallel [#i, #e] {
    nautilus.loop [#j] {
      nautilus.state #m = max_of #nautilus.expr<#x[#i, #j]>
      nautilus.state #o = sum #nautilus.expr<f16(exp(#x[#i, #j] - #m) * 1000.0) * #v[#j, #e]> repair #repair
    }
    nautilus.store #y [#i, #e] = #o serial []
  }

  // CHECK-LABEL: @affine
  // CHECK:         %[[RECIPROCAL:.*]] = tile.map div {{.*}} -> !f32_i
  // CHECK:         tile.map fma %{{.*}}, %[[RECIPROCAL]], %
  nautilus.kernel @affine parallel [#i, #e] {
    nautilus.store #y [#i, #e] = #nautilus.expr<#xe / #r[#i] + #r[#e]> serial []
  }

  // CHECK-LABEL: @cancels
  // CHECK-NOT:     fma
  nautilus.kernel @cancels parallel [#i, #e] {
    nautilus.store #y [#i, #e] = #nautilus.expr<exp(#xe * #r[#e] - #r[#i])> serial []
  }

  // CHECK-LABEL: @exact
  // CHECK-NOT:     fma
  // CHECK:         tile.map exact_div {{.*}} -> !f32_e_i
  nautilus.kernel @exact parallel [#i, #e] {
    nautilus.store #y [#i, #e] = #nautilus.expr<floor(exact_div(#xe * #xe + 1.0, #r[#i]))> serial []
  }
}
