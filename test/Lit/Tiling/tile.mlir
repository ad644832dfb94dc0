// RUN: nautilus-opt %s --nautilus-tile --tile-clean-up | nautilus-opt | FileCheck %s

#m = #nautilus.expr<index(m, M)>
#n = #nautilus.expr<index(n, 64)>
#k = #nautilus.expr<index(k, K)>
#t = #nautilus.expr<index(t, M * 16)>
#piece = #nautilus.expr<index(piece, 4)>
#a = #nautilus.expr<tensor(a: f16[M, K])>
#b = #nautilus.expr<tensor(b: f16[K, 64])>
#page = #nautilus.expr<tensor(page: i32[M])>
#c = #nautilus.expr<tensor(c: f32[M, 64])>
#parts = #nautilus.expr<tensor(parts: f32[4, M, 64])>
#rows = #nautilus.expr<tensor(rows: f32[M])>
#flat = #nautilus.expr<tensor(flat: f16[M * 16])>
#s = #nautilus.expr<state(s: real)>
#product = #nautilus.expr<#a[#m, #k] * #b[#k, #n]>

nautilus.program @p [#a, #b, #page] -> [#c, #parts, #rows, #flat] attributes {
    aligned = true, precision = "default", sizes = {K = 4096, M = 4096}, target = "sm_90",
    schedule = #schedule.plan<version = 1, tilings = [
      #schedule.tiling<kernel = "product", tiles = {m = 48, n = 80, k = 24}>,
      #schedule.tiling<kernel = "whole_pieces", tiles = {m = 64, n = 64, k = 32}>,
      #schedule.tiling<kernel = "ragged_pieces", tiles = {m = 64, n = 64, k = 24}>,
      #schedule.tiling<kernel = "nested", tiles = {m = 64, n = 64, k = 32}>,
      #schedule.tiling<kernel = "row_sums", tiles = {m = 4, k = 256}>,
      #schedule.tiling<kernel = "within_page", tiles = {t = 8}>,
      #schedule.tiling<kernel = "across_pages", tiles = {t = 32}>,
      #schedule.tiling<kernel = "one_writer", tiles = {m = 8, n = 16}>]>} {
  // Zero fill clears both tails, and the result's own edges clip the store.
  // CHECK-LABEL: @product tasks #nautilus.expr<(M + 47) floordiv 48>
  // CHECK:         scf.for {{.*}} iter_args(%[[SUM:.*]] = %
  // CHECK:           %[[A:.*]] = tile.load #a{{.*}} along ["m", "k"]
  // CHECK-NEXT:      %[[B:.*]] = tile.load #b{{.*}} along ["k", "n"]
  // CHECK-NEXT:      tile.dot %[[A]], %[[B]], %[[SUM]]
  // CHECK:         tile.store {{.*}} along ["m", "n"] :
  nautilus.kernel @product parallel [#m, #n] {
    nautilus.loop [#k] { nautilus.state #s = sum #product }
    nautilus.store #c [#m, #n] = #s serial []
  }

  // CHECK-LABEL: @whole_pieces
  // CHECK-NOT:     tile.shortcut
  // CHECK:         tile.store
  nautilus.kernel @whole_pieces parallel [#piece, #m, #n] {
    nautilus.loop [#k] from #nautilus.expr<#piece * 1024> to #nautilus.expr<min(K, #piece * 1024 + 1024)> {
      nautilus.state #s = sum #product
    }
    nautilus.store #parts [#piece, #m, #n] = #s serial []
  }

  // The next piece's data may hold NaN, so both factors are cleared.
  // CHECK-LABEL: @ragged_pieces
  // CHECK:         %[[A:.*]] = tile.shortcut {{.*}} -> !f16_k_m
  // CHECK:         %[[B:.*]] = tile.shortcut {{.*}} -> !f16_k_n
  // CHECK:         tile.dot %[[A]], %[[B]]
  nautilus.kernel @ragged_pieces parallel [#piece, #m, #n] {
    nautilus.loop [#k] from #nautilus.expr<#piece * 1024> to #nautilus.expr<min(K, #piece * 1024 + 1024)> {
      nautilus.state #s = sum #product
    }
    nautilus.store #parts [#piece, #m, #n] = #s serial []
  }

  // The loop over n is one tile, and the sum inside it takes many.
  // CHECK-LABEL: @nested
  // CHECK:         %[[LOGITS:.*]] = scf.for
  // CHECK-NOT:       scf.for
  // CHECK:           tile.dot
  // CHECK:         tile.reduce max_of %[[LOGITS]]
  nautilus.kernel @nested parallel [#m] {
    nautilus.loop [#n] { nautilus.state #s = max_of #nautilus.expr<sum[#k](#product)> }
    nautilus.store #rows [#m] = #s serial []
  }

  // CHECK-LABEL: @row_sums
  // CHECK:         %[[PARTIAL:.*]] = scf.for
  // CHECK-NOT:       tile.reduce
  // CHECK-NOT:       tile.shortcut
  // CHECK:           scf.yield
  // CHECK:         tile.reduce sum %[[PARTIAL]]
  nautilus.kernel @row_sums parallel [#m] {
    nautilus.loop [#k] { nautilus.state #s = sum #nautilus.expr<#a[#m, #k] * #a[#m, #k]> }
    nautilus.store #rows [#m] = #s serial []
  }

  // CHECK-LABEL: @within_page
  // CHECK:         tile.load #page{{.*}} along [""] : ({{ ?}}i64) -> i32
  // CHECK:         tile.load #a{{.*}} along ["", "t"] : ({{ ?}}i64, i64)
  nautilus.kernel @within_page parallel [#t] {
    nautilus.store #flat [#t] = #nautilus.expr<#a[#page[#t floordiv 16], #t mod 16]> serial []
  }

  // CHECK-LABEL: @across_pages
  // CHECK:         tile.load #a{{.*}} along ["", ""] : ({{ ?}}!i64_t{{.*}}, !i64_t
  nautilus.kernel @across_pages parallel [#t] {
    nautilus.store #flat [#t] = #nautilus.expr<#a[#page[#t floordiv 16], #t mod 16]> serial []
  }

  // Of the tasks that hold one row, the first writes it.
  // CHECK-LABEL: @one_writer
  // CHECK:         %[[FIRST:.*]] = tile.map equal
  // CHECK:         tile.store {{.*}} to #rows{{.*}} if %[[FIRST]] : i1
  nautilus.kernel @one_writer parallel [#m, #n] {
    nautilus.store #rows [#m] = #nautilus.expr<#a[#m, 0]> serial []
  }
}
