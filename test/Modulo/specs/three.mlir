// The special-function unit has most to do after the first product, and the arithmetic unit after the second.
nautilus.spec @three(q: bf16[S, 64], r: bf16[S, 32], k: bf16[T, 64], u: bf16[T, 32], v: bf16[T, 64])
    dynamic(S = 32768, T = 32768) {
  p[i, j] = exp(sum[d](q[i, d] * k[j, d]) / 16)
  g[i, j] = sum[e](r[i, e] * u[j, e]) / 8
  w[i, j] = where(j <= i - 128, p[i, j] * (g[i, j] * (g[i, j] * (g[i, j] * 0.01 + 0.1) + 1) + 1), 0)
  o[i, c] = bf16(sum[j](w[i, j] * v[j, c]))
  return o
}
