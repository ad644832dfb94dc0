// The operators that compare.py times. It sets the sizes.

nautilus.spec @attention(q: f32[B, H, S, D], k: f32[B, H, S, D], v: f32[B, H, S, D])
    static(H = 8, D = 64) dynamic(B = 1, S = 2048) {
  s[b, h, i, j] = sum[d](q[b, h, i, d] * k[b, h, j, d]) / sqrt(D)
  o[b, h, i, d] = sum[j](softmax[j](s[b, h, i, j]) * v[b, h, j, d])
  return o
}

nautilus.spec @causal(q: f32[B, H, S, D], k: f32[B, H, S, D], v: f32[B, H, S, D])
    static(H = 8, D = 64) dynamic(B = 1, S = 2048) {
  s[b, h, i, j] = where(j <= i, sum[d](q[b, h, i, d] * k[b, h, j, d]) / sqrt(D), -inf)
  o[b, h, i, d] = sum[j](softmax[j](s[b, h, i, j]) * v[b, h, j, d])
  return o
}

nautilus.spec @softcap(q: f32[B, H, S, D], k: f32[B, H, S, D], v: f32[B, H, S, D])
    static(H = 8, D = 64) dynamic(B = 1, S = 2048) {
  s[b, h, i, j] = 30 * tanh(sum[d](q[b, h, i, d] * k[b, h, j, d]) / sqrt(D) / 30)
  o[b, h, i, d] = sum[j](softmax[j](s[b, h, i, j]) * v[b, h, j, d])
  return o
}

nautilus.spec @alibi(q: f32[B, H, S, D], k: f32[B, H, S, D], v: f32[B, H, S, D])
    static(H = 8, D = 64) dynamic(B = 1, S = 2048) {
  slope[h < H] = exp2(-8 * (h + 1) / H)
  s[b, h, i, j] = sum[d](q[b, h, i, d] * k[b, h, j, d]) / sqrt(D) - slope[h] * (i - j)
  o[b, h, i, d] = sum[j](softmax[j](where(j <= i, s[b, h, i, j], -inf)) * v[b, h, j, d])
  return o
}

nautilus.spec @window(q: f32[B, H, S, D], k: f32[B, H, S, D], v: f32[B, H, S, D])
    static(H = 8, D = 64, W = 512) dynamic(B = 1, S = 2048) {
  s[b, h, i, j] = where(0 <= i - j < W, sum[d](q[b, h, i, d] * k[b, h, j, d]) / sqrt(D), -inf)
  o[b, h, i, d] = sum[j](softmax[j](s[b, h, i, j]) * v[b, h, j, d])
  return o
}

nautilus.spec @documents(q: f32[B, H, S, D], k: f32[B, H, S, D], v: f32[B, H, S, D], start: i32[S])
    static(H = 8, D = 64) dynamic(B = 1, S = 2048) {
  example start[i] = i - i mod (S floordiv 3 + 3)
  s[b, h, i, j] = where(start[i] <= j <= i, sum[d](q[b, h, i, d] * k[b, h, j, d]) / sqrt(D), -inf)
  o[b, h, i, d] = sum[j](softmax[j](s[b, h, i, j]) * v[b, h, j, d])
  return o
}

nautilus.spec @decode(q: f32[B, H, D], k: f32[B, G, T, D], v: f32[B, G, T, D])
    static(H = 32, G = 8, D = 128) dynamic(B = 1, T = 32768) {
  s[b, h, j] = sum[d](q[b, h, d] * k[b, h floordiv (H floordiv G), j, d]) / sqrt(D)
  o[b, h, d] = sum[j](softmax[j](s[b, h, j]) * v[b, h floordiv (H floordiv G), j, d])
  return o
}

nautilus.spec @product(a: f32[M, K], b: f32[K, N]) dynamic(M = 2048, N = 2048, K = 2048) {
  c[m, n] = sum[k](a[m, k] * b[k, n])
  return c
}

nautilus.spec @softmax(x: f32[M, N]) static(N = 4096) dynamic(M = 4096) {
  y[m, n] = softmax[n](x[m, n])
  return y
}

nautilus.spec @layer_norm(x: f32[M, N], gain: f32[N], bias: f32[N]) static(N = 4096) dynamic(M = 4096) {
  mu[m] = mean[n](x[m, n])
  y[m, n] = (x[m, n] - mu[m]) * rsqrt(mean[e]((x[m, e] - mu[m]) ** 2) + 1e-5) * gain[n] + bias[n]
  return y
}

nautilus.spec @rms_norm(x: f32[M, N], gain: f32[N]) static(N = 4096) dynamic(M = 4096) {
  y[m, n] = x[m, n] * rsqrt(mean[e](x[m, e] ** 2) + 1e-5) * gain[n]
  return y
}

nautilus.spec @cross_entropy(x: f32[M, K], w: f32[V, K], label: i64[M])
    static(K = 1024, V = 32768) dynamic(M = 2048) {
  logit[m, v] = sum[k](x[m, k] * w[v, k])
  loss[m] = logsumexp[v](logit[m, v]) - logit[m, label[m]]
  return loss
}
