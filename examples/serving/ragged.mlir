// Attention within each of B sequences that lie end to end, and each sequence's mean.
// check: H=2 B=3 T=400
// kernels: 3
// workspace: 8
// tensor-cores: yes
nautilus.spec @ragged(q: f16[T, H, D], k: f16[T, H, D], v: f16[T, H, D], offsets: i32[B + 1], weight: f32[B])
    static(H = 16, D = 128) dynamic(B = 16, T = 32768) {
  example offsets[b] = T * b * b floordiv (B * B)
  own[i < T] = segment(offsets, i)
  s[h, i, j] = sum[d](q[i, h, d] * k[j, h, d]) / sqrt(D)
  o[i, h, d] = f16(sum[j](softmax[j in offsets[own[i]]](s[h, i, j]) * v[j, h, d]))
  pooled[b, h, d] = weight[b] * mean[t in offsets[b]](o[t, h, d])
  return o, pooled
}
