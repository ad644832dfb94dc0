// Each pass of stage 3, on a loop with two products and a running sum between them.
// RUN: nautilus-opt %s --nautilus-place-operands | FileCheck %s --check-prefix=PLACE
// RUN: nautilus-opt %s --nautilus-place-operands --nautilus-drain-results --nautilus-specialise-warps \
// RUN:   --nautilus-share-copies -o %t.roles
// RUN: FileCheck %s --check-prefix=ROLES < %t.roles
// RUN: nautilus-opt %t.roles --nautilus-assign-layouts --nautilus-sink-positions --nautilus-defer-sums -o %t.layouts
// RUN: FileCheck %s --check-prefix=LAYOUTS < %t.layouts
// RUN: nautilus-opt %t.layouts --nautilus-choose-orders --nautilus-pipeline-loops --nautilus-release-early -o %t.loops
// RUN: FileCheck %s --check-prefix=LOOPS < %t.loops
// RUN: nautilus-opt %t.loops --nautilus-lower-to-threads | FileCheck %s --check-prefix=NVVM
// RUN: not nautilus-opt %t.roles --nautilus-lower-to-threads 2>&1 | FileCheck %s --check-prefix=EARLY

#x = #nautilus.expr<tensor(x: f16[S, 64])>
#y = #nautilus.expr<tensor(y: f16[4096, 64])>
#z = #nautilus.expr<tensor(z: f16[4096, 64])>
#out = #nautilus.expr<tensor(out: f16[S, 64])>
!scores = !tile.of<i:128, j:128, f32>
!sums = !tile.of<e:64, i:128, f32>
!rows = !tile.of<i:128, f32>

nautilus.program @chain [#x, #y, #z] -> [#out] attributes {
    aligned = true, precision = "default", sizes = {S = 65536}, target = "sm_90",
    schedule = #schedule.plan<version = 1, roles = [#schedule.roles<kernel = "main", warps = 8, producer = true,
                              slots = 2, overlap = true, stagger = true, cluster = 2>]>} {
  tile.kernel @main tasks #nautilus.expr<(S + 127) floordiv 128> {
  ^bb0(%task: i64):
    %c0 = arith.constant 0 : i64
    %c128 = arith.constant 128 : i64
    %c1 = arith.constant 1 : i64
    %c32 = arith.constant 32 : i64
    %zero = arith.constant 0.0 : f32
    %i = tile.map mul %task, %c128 : i64, i64 -> i64
    %columns = tile.iota : !tile.of<j:128, i64>
    %no_scores = tile.broadcast %zero : f32 -> !scores
    %no_sums = tile.broadcast %zero : f32 -> !sums
    %no_rows = tile.broadcast %zero : f32 -> !rows
    %x = tile.load #x[%i, %c0] along ["i", "d"] : (i64, i64) -> !tile.of<d:64, i:128, f16>
    %all:2 = scf.for %trip = %c0 to %c32 step %c1 iter_args(%sums = %no_sums, %total = %no_rows) -> (!sums, !rows) : i64 {
      %j = tile.map mul %trip, %c128 : i64, i64 -> i64
      %y = tile.load #y[%j, %c0] along ["j", "d"] : (i64, i64) -> !tile.of<d:64, j:128, f16>
      %s = tile.dot %x, %y, %no_scores : !tile.of<d:64, i:128, f16>, !tile.of<d:64, j:128, f16> -> !scores
      %offsets = tile.cast %columns : !tile.of<j:128, i64> -> !tile.of<j:128, f32>
      %t = tile.map sub %s, %offsets : !scores, !tile.of<j:128, f32> -> !scores
      %p = tile.map exp2 %t : !scores -> !scores
      %row = tile.reduce sum %p : !scores -> !rows
      %next_total = tile.map add %total, %row : !rows, !rows -> !rows
      %half = tile.cast %p : !scores -> !tile.of<i:128, j:128, f16>
      %z = tile.load #z[%j, %c0] along ["j", "e"] : (i64, i64) -> !tile.of<e:64, j:128, f16>
      %next = tile.dot %half, %z, %sums : !tile.of<i:128, j:128, f16>, !tile.of<e:64, j:128, f16> -> !sums
      scf.yield %next, %next_total : !sums, !rows
    }
    %mean = tile.map div %all#0, %all#1 : !sums, !rows -> !sums
    %result = tile.cast %mean : !sums -> !tile.of<e:64, i:128, f16>
    tile.store %result to #out[%i, %c0] along ["i", "e"] : !tile.of<e:64, i:128, f16>, (i64, i64)
  }
}

// PLACE:      %[[X:.*]] = simt.get : !x_slot
// PLACE:      scf.for
// PLACE:        simt.copy #y
// PLACE-NEXT:   %[[Y:.*]] = simt.get : !y_slot
// PLACE-NEXT:   %[[S:.*]] = simt.product %[[X]][0], %[[Y]][0] rows "i"
// PLACE-NEXT:   simt.wait pending 0(%[[S]])
// PLACE-NEXT:   simt.release %[[Y]]
// PLACE:        %[[P:.*]] = simt.pack
// PLACE-NEXT:   simt.product %[[P]][0], %{{.*}}[0] into
// PLACE:      }
// PLACE-NEXT: simt.release %[[X]]

// ROLES:      simt.role producer
// ROLES:        simt.copy #x{{.*}}[0] : !x_slot
// ROLES:        scf.for %{{[^ ]*}} = %{{[^ ]*}} to %{{[^ ]*}} step %{{[^ ]*}} : i64
// ROLES:          simt.copy #y{{.*}} common
// ROLES:          simt.copy #z{{.*}} common
// ROLES:      simt.role consumer
// ROLES-NOT:    simt.copy
// ROLES:        simt.drain %{{.*}} to #out

// LAYOUTS:      i = #simt.layout<8 threads by 4, 2 registers, 8 threads by 32, 1 registers>
// LAYOUTS-SAME: j = #simt.layout<2 registers, 4 threads by 1, 16 registers>
// LAYOUTS:      simt.role consumer
// LAYOUTS-NOT:    tile.iota
// LAYOUTS:        scf.for
// LAYOUTS:          tile.iota
// LAYOUTS:          simt.partial sum
// LAYOUTS:        simt.finish sum

// LOOPS:      simt.role consumer
// LOOPS:      scf.for
// LOOPS:        simt.take_turn
// LOOPS:        %[[S:.*]] = simt.product
// LOOPS:        %[[O:.*]] = simt.product
// LOOPS:        simt.pass_turn
// LOOPS:        simt.wait pending 1(%[[S]])
// LOOPS:        tile.map exp2
// LOOPS:        simt.wait pending 0(%[[O]])
// LOOPS:        scf.yield
// LOOPS-NEXT: }
// LOOPS-NEXT: simt.release %{{.*}} : !x_slot

// NVVM:      llvm.func @main
// NVVM-SAME:   nvvm.cluster_dim = array<i32: 2, 1, 1>
// NVVM-SAME:   nvvm.reqntid = array<i32: 384, 1, 1>
// NVVM-DAG:  nvvm.setmaxregister decrease 24
// NVVM-DAG:  nvvm.setmaxregister increase 240
// NVVM-DAG:  wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16

// EARLY: error: {{.*}}run nautilus-choose-roles and nautilus-assign-layouts first
