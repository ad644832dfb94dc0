// A scatter's index that only a computed subscript held was left out of the kernel's loops.
// target: cpu
// flags: --seed=70 --absolute-tolerance=0.008 --tolerance=a5=0
nautilus.spec @case(a5: f8E5M2[K], a7: i1[K], a8: i8[K])
    static(M = 0, K = 1) dynamic() {
  example a5[e0] = min(max(round(a5[e0] * 4), -8), 8) / 4
  example a8[e0] = (a8[e0] - 50) * 43000000
  t3[w0 < K] = max(max[i < M](0.75), -2)
  update[w0 < K] a5[where(a7[a8[w0] mod ((K) + 2) - 1], w0, -1)] = t3[w0 - w0]
  return a5
}
