// Constant folding floored the rounded quotient, and kernels gave an infinite dividend an infinite quotient.
// flags: --tolerance=y=0 --tolerance=folded=0
nautilus.spec @case(x: f64[4]) {
  example x[i] = where(i == 0, inf, where(i == 1, -inf, where(i == 2, nan, -1)))
  y[i] = x[i] floordiv 0.75
  folded[i < 3] = where(i == 0, 1.0 floordiv 0.1, where(i == 1, 1.0 mod 0.1, -1.0 mod inf))
  return y, folded
}
