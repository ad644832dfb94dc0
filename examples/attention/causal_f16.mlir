// Causal attention with grouped heads, in PyTorch's order of dimensions.
// check: B=1 H=4 G=2 S=200
// kernels: 1
// workspace: 1
// tensor-cores: yes
nautilus.spec @causal_f16(q: f16[B, H, S, D], k: f16[B, G, S, D], v: f16[B, G, S, D])
    static(H = 32, G = 8, D = 128) dynamic(B = 1, S = 8192) {
  s[b, h, i, j] = sum[d](q[b, h, i, d] * k[b, h floordiv (H floordiv G), j, d]) / sqrt(D)
  p[b, h, i, j] = softmax[j](where(j <= i, s[b, h, i, j], -inf))
  o[b, h, i, d] = f16(sum[j](p[b, h, i, j] * v[b, h floordiv (H floordiv G), j, d]))
  return o
}
