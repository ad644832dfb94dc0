// Causal attention with grouped heads on 8-bit inputs, with a scale for each tensor.
// check: B=1 H=4 G=2 S=200
// kernels: 1
// workspace: 1
// tensor-cores: yes
nautilus.spec @causal_f8(q: f8E4M3FN[B, H, S, D], k: f8E4M3FN[B, G, S, D], v: f8E4M3FN[B, G, S, D],
                         qk_scale: f32, v_scale: f32)
    static(H = 32, G = 8, D = 128) dynamic(B = 1, S = 8192) {
  s[b, h, i, j] = sum[d](q[b, h, i, d] * k[b, h floordiv (H floordiv G), j, d]) * qk_scale / sqrt(D)
  p[b, h, i, j] = softmax[j](where(j <= i, s[b, h, i, j], -inf))
  o[b, h, i, d] = bf16(sum[j](p[b, h, i, j] * v[b, h floordiv (H floordiv G), j, d]) * v_scale)
  return o
}
