// Small operators that between them take every path of the tiler.

nautilus.spec @window(q: f16[2, S, 24], k: f16[2, T, 24], v: f16[2, T, 20]) dynamic(S = 512, T = 512) {
  s[h, i, j] = where(0 <= i + T - S - j < 19, sum[d](q[h, i, d] * k[h, j, d]) / 3, -inf)
  o[h, i, e] = f16(sum[j](softmax[j](s[h, i, j]) * v[h, j, e]))
  lse[h, i] = logsumexp[j](s[h, i, j])
  return o, lse
}

// The maximum grows all along the row, by more than the lazy repair lets pass, and then far past moderate.
nautilus.spec @rising(q: f16[S, 16], k: f16[T, 16], v: f16[T, 16]) dynamic(S = 512, T = 512) {
  s[i, j] = (sum[d](q[i, d] * k[j, d]) + (i mod 7) * j) / 4
  top[i] = max[j](s[i, j])
  total[i] = sum[j](exp(s[i, j] - top[i]))
  o[i, e] = sum[j](exp(s[i, j] - top[i]) * v[j, e])
  return top, total, o
}

nautilus.spec @least(q: f32[S, 8], k: f32[T, 8], v: f32[T, 8]) dynamic(S = 512, T = 512) {
  s[i, j] = where(j > i + 3, inf, -sum[d](q[i, d] * k[j, d]) * 5)
  m[i] = min[j](s[i, j])
  o[i, e] = sum[j](exp2(m[i] - s[i, j]) * v[j, e]) / sum[j](exp2(m[i] - s[i, j]))
  return o
}

nautilus.spec @unsorted(x: f32[S, T], v: f32[T, 8], from: i32[S], to: i32[S]) dynamic(S = 512, T = 512) {
  example from[i] = where(i == 5, -2147483648, where(i == 20, 2147483647, from[i] - 20))
  example to[i] = where(i == 9, 2147483647, where(i == 30, -2147483648, to[i]))
  o[i, e] = sum[j](softmax[j](where(from[i] <= j < to[i], x[i, j], -inf)) * v[j, e])
  return o
}

// j + shift wraps in some rows, and turns the mask round.
nautilus.spec @wrapping(x: f32[S, T], shift: i64[S]) dynamic(S = 512, T = 512) {
  example shift[i] = where(i mod 16 == 3, 9223372036854775800, where(i == 8, -9223372036854775807, shift[i] - 50))
  y[i] = sum[j](where(j + shift[i] <= i, x[i, j], 0))
  z[i] = max[j](where(i - j < shift[i], x[i, j], -9))
  return y, z
}

nautilus.spec @paged(q: f16[3, 4, 16], pool: f16[40, 8, 16], page: i32[3, T], len: i32[3]) dynamic(S = 1, T = 64) {
  example page[b, m] = (b * 13 + m * 7) mod 39
  example len[b] = b * b * 41
  example pool[n, p, d] = where(n == 39, nan, pool[n, p, d])
  row[b, j < T * 8, d] = pool[page[b, j floordiv 8], j mod 8, d]
  s[b, h, j] = where(j < len[b], sum[d](q[b, h, d] * row[b, j, d]) / 4, -inf)
  o[b, h, d] = f16(sum[j](softmax[j](s[b, h, j]) * row[b, j, d]))
  return o
}

// What lies beyond the sum's range is in the tensors, and is NaN.
nautilus.spec @prefix(a: f16[S, T], b: f16[T, 12]) dynamic(S = 512, T = 512) {
  example a[i, k] = where(k < T - 5, a[i, k], nan)
  example b[k, n] = where(k < T - 5, b[k, n], nan)
  c[i, n] = sum[k < T - 5](a[i, k] * b[k, n])
  return c
}

nautilus.spec @convolution(x: f32[S, T, 5], w: f32[6, 3, 3, 5]) dynamic(S = 64, T = 64) {
  y[i < S, j < T, f] = sum[r, s, c](x[i + r - 1, j + s - 1, c] * w[f, r, s, c])
  return y
}

// No term is its identity at zero, so zero fill cannot stand in for a mask.
nautilus.spec @identities(x: f32[S, T], n: i32[S, T]) dynamic(S = 512, T = 512) {
  example x[i, j] = -1 - abs(x[i, j]) / 64
  top[i] = max[j](x[i, j])
  product[i] = prod[j](x[i, j])
  total[i] = sum[j](exp(x[i, j]))
  low[i] = min[j](n[i, j] + 1)
  every[i] = all[j](n[i, j] > 0)
  some[i] = any[j](n[i, j] == 0)
  first[i] = argmax[j](x[i, j])
  return top, product, total, low, every, some, first
}

nautilus.spec @statistics(x: f32[S, T]) dynamic(S = 512, T = 512) {
  example x[i, j] = x[i, j] + 40
  mu[i] = mean[j](x[i, j])
  var[i] = mean[j]((x[i, j] - mu[i]) ** 2)
  y[i, j] = (x[i, j] - mu[i]) * rsqrt(var[i] + 1e-5)
  p[i, j] = softmax[j](x[i, j])
  entropy[i] = -sum[j](p[i, j] * (x[i, j] - logsumexp[j2](x[i, j2])))
  return y, entropy
}

nautilus.spec @subscripts(x: f32[T, T], scale: f32[T]) dynamic(S = 512, T = 512) {
  y[i < S, j < T] = x[i, i] + x[T - 1 - j, i + j] * scale[j floordiv 8] + x[j mod 16, 2 * i] + (i - j) / 8
  return y
}

nautilus.spec @split(x: f32[2, T], v: f32[T, 8]) dynamic(S = 1, T = 1000000) {
  o[i, e] = sum[j](softmax[j](3 * x[i, j]) * v[j, e])
  mu[i] = mean[j](x[i, j])
  var[i] = mean[j]((x[i, j] - mu[i]) ** 2)
  return o, var
}

// Both passes over the row must round the score alike, or the largest one's exponential overflows.
nautilus.spec @recomputed(a: f32[S, T], b: f32[T]) dynamic(S = 512, T = 500000) {
  example a[i, j] = a[i, j] * 1e12
  example b[j] = b[j] * 1e11
  s[i, j] = a[i, j] * 0.3 + b[j]
  p[i, j] = softmax[j](s[i, j])
  top[i] = max[j](s[i, j])
  ties[i] = sum[j](s[i, j] == top[i])
  return p, ties
}
