// Two products share a loop.
nautilus.spec @siblings(x: f16[S, T], a: f16[128, T], b: f16[128, T]) dynamic(S = 32768, T = 4096) {
  g[i, n] = sum[j](x[i, j] * a[n, j])
  h[i, n] = sum[j](x[i, j] * b[n, j])
  y[i, n] = f16(g[i, n] * h[i, n] / T)
  return y
}
