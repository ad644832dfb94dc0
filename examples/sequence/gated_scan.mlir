// A scan with no closed form. Each element needs only itself a step before, so a task walks the whole sequence.
// check: B=2 T=70 D=200
// kernels: 1
nautilus.spec @gated_scan(x: f32[B, T, D], gate: f32[B, T, D]) static(D = 2048) dynamic(B = 16, T = 4096) {
  recur[t] h[b, t, d] = tanh(sigmoid(gate[b, t, d]) * h[b, t - 1, d] + x[b, t, d])
  return h
}
