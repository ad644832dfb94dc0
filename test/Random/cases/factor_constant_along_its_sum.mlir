// flags: --seed=2279 --precision=strict --absolute-tolerance=0.001 --run-size=M=0
nautilus.spec @case(a0: f16[M, N], a1: i32[N, M], a2: f16[K - 2, M])
    static(N = 68, K = 164) dynamic(M = 4096) {
  example a0[e0, e1] = min(max(round(a0[e0, e1] * 4), -8), 8) / 4
  example a1[e0, e1] = (a1[e0, e1] - 50) * 43000000
  t0[k < M] = mean[j < K - 2](a2[j, k])
  t1[k < M, m < N] = (sum[n < M](where((0 < 1), exp(a0[n, a1[m, n] + 0]), 0) * t0[k]) / sqrt(max(M, 0) + 1))
  return t1
}
