// flags: --seed=834 --absolute-tolerance=0.008 --run-size=N=0 --tolerance=t0=0
nautilus.spec @case(a0: bf16[K, K])
    static(K = 128) dynamic(N = 4096) {
  example a0[e0, e1] = min(max(round(a0[e0, e1] * 4), -8), 8) / 4
  t0[j < K, m < K] = min[n < N](a0[m, j])
  return t0
}
