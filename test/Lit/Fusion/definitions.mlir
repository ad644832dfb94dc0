// The passes that rewrite definitions.
// RUN: nautilus-opt %s --nautilus-prepare --nautilus-normalise --nautilus-expand-scans \
// RUN:   --nautilus-outline-reductions --nautilus-regroup-products | FileCheck %s

// CHECK-LABEL: nautilus.program @roundings
// CHECK-NEXT:  define #near {{.*}}<exact(bf16(exact_div(#x[#n], 3.0)))>
// CHECK-NEXT:  define #stepped {{.*}}<floor(#near[#n]) + f16(#x[#n] / 3.0)>
nautilus.spec @roundings(x: f32[N]) dynamic(N = 64) {
  near[n] = bf16(x[n] / 3)
  stepped[n] = floor(exact(near[n])) + f16(x[n] / 3)
  return stepped
}

// Reductions that differ only in their indices' names are one.
// CHECK-LABEL: nautilus.program @shared
// CHECK-NEXT:  define #top {{.*}}<max[#n](#x[#n])>
// CHECK-NEXT:  define #below {{.*}}<#x[#n] - #top{{(\[\])?}}>
nautilus.spec @shared(x: f32[N]) dynamic(N = 64) {
  top = max[n](x[n])
  below[n] = x[n] - max[other](x[other])
  return top, below
}

// CHECK-LABEL: nautilus.program @operand
// CHECK-NEXT:  define #y_left {{.*}}<tanh(#a[#m, #k])>
// CHECK-NEXT:  define #y {{.*}}<sum[#k](#y_left[#m, #k] * #b[#k, #n])>
nautilus.spec @operand(a: f32[N, N], b: f32[N, N]) dynamic(N = 64) {
  y[m, n] = sum[k](tanh(a[m, k]) * b[k, n])
  return y
}

// CHECK-LABEL: nautilus.program @scan
// CHECK:       define #prefix_totals
// CHECK:       define #prefix_carries
// CHECK-NOT:   cumsum
nautilus.spec @scan(x: f32[N]) dynamic(N = 64) {
  prefix[n] = cumsum[n](x[n])
  return prefix
}
