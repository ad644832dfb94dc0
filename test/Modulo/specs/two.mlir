// The mask gives the tasks loops of every length, from no trip up.
nautilus.spec @two(q: f16[S, 64], k: f16[T, 64], v: f16[T, 64]) dynamic(S = 32768, T = 32768) {
  s[i, j] = where(j <= i - 128, sum[d](q[i, d] * k[j, d]) / 8, -inf)
  o[i, c] = f16(sum[j](softmax[j](s[i, j]) * v[j, c]))
  return o
}
