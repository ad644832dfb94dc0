// The GPU's scheduler did not count `n` in any tile, and chose one that its own legality check refused.
// flags: --run-size=M=17
nautilus.spec @case(x: bf16[K, M], at: i32[M, K]) static(K = 256) dynamic(M = 4096) {
  y[k, i] = f16(max[n < M](x[k, at[i, k] mod M]))
  return y
}
