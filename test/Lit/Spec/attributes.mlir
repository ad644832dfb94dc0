// Every expression prints as text that parses back to it.
// RUN: nautilus-opt %s | nautilus-opt --mlir-print-local-scope | FileCheck %s
// RUN: nautilus-opt %s | FileCheck %s --check-prefix=ALIAS

// ALIAS-DAG: #i = #nautilus.expr<index(i, S)>
// ALIAS-DAG: #x_part = #nautilus.expr<tensor("x.part": f16[S, "inf" + 1])>
// ALIAS-DAG: #m = #nautilus.expr<state(m: real)>
// ALIAS-DAG: #nautilus.expr<max[#i](#x_part[#i, 0] - previous(#m))>
#i = #nautilus.expr<index(i, S)>
#x = #nautilus.expr<tensor("x.part": f16[S, "inf" + 1])>
#m = #nautilus.expr<state(m: real)>

module attributes {
  // CHECK: test.a = #nautilus.expr<max[index(i, S)](tensor("x.part": f16[S, "inf" + 1])[index(i, S), 0] - previous(state(m: real)))>
  test.a = #nautilus.expr<max[#i](#x[#i, 0] - previous(#m))>,
  // CHECK-SAME: test.b = #nautilus.expr<A - (B - C) + (A + B) * C floordiv (A mod 2) - -3>
  test.b = #nautilus.expr<((A - (B - C)) + ((A + B) * C) floordiv (A mod 2)) - (-3)>,
  // CHECK-SAME: test.c = #nautilus.expr<(-2) ** -A ** 2 + -2 ** 2 + (A ** 2) ** 3 + neg(2)>
  test.c = #nautilus.expr<(-2) ** -(A ** 2) + -(2 ** 2) + (A ** 2) ** 3 + neg(2)>,
  // CHECK-SAME: test.d = #nautilus.expr<not (A lt B) == (B le C) and (true or not false)>
  test.d = #nautilus.expr<(not ((A lt B) == (B le C))) and (true or (not false))>,
  // CHECK-SAME: test.e = #nautilus.expr<fma(exact_div(1.0e-05, -0.0), -inf, nan) * 5.0e-324 + -9223372036854775808>
  test.e = #nautilus.expr<fma(exact_div(0.00001, -0.0), -inf, nan) * 4.9e-324 + -9223372036854775808>,
  // CHECK-SAME: test.f = #nautilus.expr<cumsum[index(i, S)](exact(bf16(tensor(s: f32[])[])), lt + 1)>
  test.f = #nautilus.expr<cumsum[#i](exact(bf16(tensor(s: f32)[])), lt + 1)>
} {}
