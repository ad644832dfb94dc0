// Twelve f32 problems from six families. Each takes some milliseconds on one core.

// family: products
nautilus.spec @square(a: f32[M, K], b: f32[K, N]) dynamic(M = 768, N = 768, K = 896) {
  c[m, n] = sum[k](a[m, k] * b[k, n])
  return c
}
// family: products
nautilus.spec @linear(x: f32[M, K], w: f32[N, K], bias: f32[N]) static(N = 2048, K = 1024) dynamic(M = 240) {
  y[m, n] = relu(sum[k](x[m, k] * w[n, k]) + bias[n])
  return y
}

// family: attention
nautilus.spec @cross(q: f32[H, S, D], k: f32[H, T, D], v: f32[H, T, D]) static(H = 2, D = 128) dynamic(S = 900, T = 1024) {
  s[h, i, j] = sum[d](q[h, i, d] * k[h, j, d]) / sqrt(D)
  o[h, i, d] = sum[j](softmax[j](s[h, i, j]) * v[h, j, d])
  return o
}
// family: attention
nautilus.spec @causal(q: f32[H, S, D], k: f32[H, S, D], v: f32[H, S, D]) static(H = 6, D = 64) dynamic(S = 1024) {
  s[h, i, j] = where(j <= i, sum[d](q[h, i, d] * k[h, j, d]) / sqrt(D), -inf)
  o[h, i, d] = sum[j](softmax[j](s[h, i, j]) * v[h, j, d])
  return o
}

// family: convolutions
nautilus.spec @image(pixel: f32[B, Y, X, C], w: f32[F, 3, 3, C]) static(Y = 56, X = 56, C = 64, F = 64) dynamic(B = 4) {
  out[b, y < Y, x < X, f] = relu(sum[r, s, c](pixel[b, y + r - 1, x + s - 1, c] * w[f, r, s, c]))
  return out
}
// family: convolutions
nautilus.spec @audio(x: f32[B, C, T], w: f32[F, C, 5]) static(C = 96, F = 128) dynamic(B = 2, T = 3000) {
  out[b, f, t < T] = sum[c, r](x[b, c, t + r - 2] * w[f, c, r])
  return out
}

// family: normalisations
nautilus.spec @rows(x: f32[M, N]) static(N = 4096) dynamic(M = 3072) {
  y[m, n] = softmax[n](x[m, n])
  return y
}
// family: normalisations
nautilus.spec @columns(x: f32[M, N], gain: f32[N]) static(N = 1024) dynamic(M = 8192) {
  mu[n] = mean[m](x[m, n])
  var[n] = mean[m]((x[m, n] - mu[n]) ** 2)
  y[m, n] = (x[m, n] - mu[n]) * rsqrt(var[n] + 1e-5) * gain[n]
  return y
}

// family: pairs
nautilus.spec @density(x: f32[M, D], y: f32[N, D]) static(D = 32) dynamic(M = 3328, N = 4096) {
  p[m] = logsumexp[n](sum[d](x[m, d] * y[n, d]) / D)
  return p
}
// family: pairs
nautilus.spec @manhattan(x: f32[M, D], y: f32[N, D]) static(D = 256) dynamic(M = 1024, N = 1000) {
  apart[m, n] = sum[d](abs(x[m, d] - y[n, d]))
  return apart
}

// family: chains
nautilus.spec @perceptron(x: f32[M, K], u: f32[K, H], v: f32[H, N]) static(K = 128, H = 512, N = 128) dynamic(M = 3840) {
  hidden[m, h] = tanh(sum[k](x[m, k] * u[k, h]) / K)
  y[m, n] = sum[h](hidden[m, h] * v[h, n])
  return y
}
// family: chains
nautilus.spec @gated(x: f32[M, K], g: f32[K], u: f32[N, K], v: f32[N, K]) static(K = 512, N = 768) dynamic(M = 576) {
  h[m, k] = x[m, k] * rsqrt(mean[c](x[m, c] ** 2) + 1e-6) * g[k]
  y[m, n] = silu(sum[k](h[m, k] * u[n, k])) * sum[k](h[m, k] * v[n, k])
  return y
}
