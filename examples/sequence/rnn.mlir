// Each step mixes the whole of the one before, so the kernel is launched once a step.
// check: B=20 T=5 D=128
// kernels: 2
// tensor-cores: yes
nautilus.spec @rnn(x: f16[T, B, D], w: f16[D, D], u: f16[D, D]) static(D = 1024) dynamic(T = 256, B = 256) {
  example w[d, k] = w[d, k] / sqrt(D)
  example u[d, k] = u[d, k] / sqrt(D)
  recur[t] h[t, b, d] = f16(tanh(sum[k](x[t, b, k] * w[d, k]) + sum[k](h[t - 1, b, k] * u[d, k])))
  return h
}
