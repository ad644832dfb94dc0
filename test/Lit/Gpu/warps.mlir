// The passes for a device whose warps fetch and multiply for themselves.
// RUN: nautilus-run %s --target sm_80 --compile-only --print-after nautilus-stage-ahead 2>&1 \
// RUN:   | FileCheck %s --check-prefix=AHEAD
// RUN: nautilus-run %s --target sm_80 --compile-only --print-after nautilus-defer-extremes 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EXTREMES

nautilus.spec @weighted(x: f16[S, 64], y: f16[T, 64], z: f16[T, 64]) dynamic(S = 65536, T = 4096) {
  out[i, e] = f16(sum[j](softmax[j](sum[d](x[i, d] * y[j, d])) * z[j, e]))
  return out
}

// AHEAD:      simt.stage for %{{.*}} if %{{.*}} : !y_slot
// AHEAD:      scf.for
// AHEAD:        simt.collect
// AHEAD:        simt.stage for %{{.*}} if %{{.*}} : !z_slot
// AHEAD:        simt.product
// AHEAD:      simt.collect pending 0

// EXTREMES:      scf.for
// EXTREMES:        simt.partial max_of
// EXTREMES:        %[[STAYS:.*]] = tile.map less_equal
// EXTREMES:        tile.shortcut %[[STAYS]]
// EXTREMES-NEXT:     simt.finish max_of
// EXTREMES:          tile.map exp2
// EXTREMES:        tile.map exp2
// EXTREMES:        scf.yield
// EXTREMES:      simt.finish max_of
