// Appends each sequence's new key and value to a paged cache, in place, and attends over the cache.
// check: B=3 H=8 G=2 N=70 M=23
// check: B=1 H=4 G=1 N=3 M=1
// kernels: 4
// workspace: 6
// tensor-cores: yes
nautilus.spec @append_and_decode(q: bf16[B, H, D], new_k: bf16[B, G, D], new_v: bf16[B, G, D],
                                 k: bf16[N, P, G, D], v: bf16[N, P, G, D], page: i32[B, M], len: i32[B])
    static(H = 32, G = 8, D = 128, P = 16) dynamic(B = 2, N = 4099, M = 2048) {
  example page[b, m] = (b * M + m) * 11 mod N
  example len[b] = M * P floordiv (1 + 9 * b * b) - 5
  update[b, g, d] k[page[b, len[b] floordiv P], len[b] mod P, g, d] = new_k[b, g, d]
  update[b, g, d] v[page[b, len[b] floordiv P], len[b] mod P, g, d] = new_v[b, g, d]
  key[b, g, j < M * P, d] = k[page[b, j floordiv P], j mod P, g, d]
  value[b, g, j < M * P, d] = v[page[b, j floordiv P], j mod P, g, d]
  s[b, h, j] = where(j <= len[b], sum[d](q[b, h, d] * key[b, h floordiv (H floordiv G), j, d]) / sqrt(D), -inf)
  o[b, h, d] = bf16(sum[j](softmax[j](s[b, h, j]) * value[b, h floordiv (H floordiv G), j, d]))
  return o, k, v
}
