#include "nautilus/Analysis/LinearForm.h"

namespace nautilus {

static int64_t wrappingFma(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) + static_cast<uint64_t>(c));
}

void LinearForm::add(Expr atom, int64_t coefficient) {
  int64_t &total = terms[atom];
  total = wrappingFma(1, coefficient, total);
  if (!total)
    terms.erase(atom);
}

void LinearForm::add(const LinearForm &other, int64_t factor) {
  constant = wrappingFma(other.constant, factor, constant);
  for (auto [atom, coefficient] : other.terms)
    add(atom, wrappingFma(coefficient, factor, 0));
}

Expr LinearForm::toExpr(mlir::MLIRContext *context) const {
  Expr sum;
  auto append = [&](Expr atom, int64_t coefficient) {
    bool subtract = sum && coefficient < 0 && coefficient != INT64_MIN;
    Expr term = Expr::integer(context, subtract ? -coefficient : coefficient);
    if (atom)
      term = term.asInteger() == 1 ? atom : Expr::apply(Kind::Mul, {atom, term});
    sum = sum ? Expr::apply(subtract ? Kind::Sub : Kind::Add, {sum, term}) : term;
  };
  for (auto [atom, coefficient] : terms)
    if (coefficient > 0)
      append(atom, coefficient);
  bool constantLeads = !sum;
  if (constantLeads)
    append({}, constant);
  for (auto [atom, coefficient] : terms)
    if (coefficient < 0)
      append(atom, coefficient);
  if (constant && !constantLeads)
    append({}, constant);
  if (sum.domain() == Domain::Bool)
    return Expr::apply(Kind::Where, {sum, Expr::integer(context, 1), Expr::integer(context, 0)});
  return sum;
}

LinearForm linearFormOf(Expr integer) {
  llvm::SmallDenseMap<Expr, LinearForm> known;
  auto formOf = [&](auto &self, Expr node) -> LinearForm {
    if (auto found = known.find(node); found != known.end())
      return found->second;
    LinearForm form;
    Kind kind = node.domain() == Domain::Real ? Kind::Real : node.kind();
    if (std::optional<int64_t> value = node.asInteger()) {
      form.constant = *value;
    } else if (kind == Kind::Add || kind == Kind::Sub) {
      form = self(self, node.operand(0));
      form.add(self(self, node.operand(1)), kind == Kind::Add ? 1 : -1);
    } else if (kind == Kind::Neg) {
      form.add(self(self, node.operand(0)), -1);
    } else if (kind == Kind::Mul && (node.operand(0).asInteger() || node.operand(1).asInteger())) {
      bool first = node.operand(0).asInteger().has_value();
      form.add(self(self, node.operand(first)), *node.operand(!first).asInteger());
    } else {
      form.add(node, 1);
      return form;
    }
    return known[node] = form;
  };
  return formOf(formOf, integer);
}

std::optional<Affine> affineIn(Expr expr, Expr index) {
  if (expr.domain() == Domain::Real)
    return std::nullopt;
  LinearForm form = linearFormOf(expr);
  int64_t stride = form.coefficientOf(index);
  form.terms.erase(index);
  Expr rest = form.toExpr(expr.getContext());
  if (rest.dependsOn(index))
    return std::nullopt;
  return Affine{stride, rest};
}

} // namespace nautilus
