#include "Segments.h"

#include "Notation.h"

#include "nautilus/Dialect/Spec/Language.h"

#include <cmath>

namespace nautilus::syntax {

Expr segmentOf(Expr offsets, Expr position) {
  std::string name = "segment";
  while (llvm::any_of(position.freeIndices(), [&](Expr other) { return other.label() == name; }))
    name += '_';
  Expr each = Expr::index(name, offsets.shape()[0]);
  Expr begun =
      Expr::reduce(Kind::Sum, each, Expr::apply(Kind::LessEqual, {Expr::read(offsets, each), position}));
  return Expr::apply(Kind::Sub, {begun, Expr::integer(offsets.getContext(), 1)});
}

Expr isInSegment(Expr index, Expr first) {
  llvm::SmallVector<Expr> next(first.subscripts());
  next.back() = Expr::apply(Kind::Add, {next.back(), Expr::integer(index.getContext(), 1)});
  return Expr::apply(Kind::And, {Expr::apply(Kind::LessEqual, {first, index}),
                                 Expr::apply(Kind::Less, {index, Expr::read(first.tensor(), next)})});
}

/// Of what `isInSegment` gave, as far as the index reaches.
static Expr lengthOf(Expr inside) {
  Expr zero = Expr::integer(inside.getContext(), 0), index = inside.operand(0).operand(1);
  Expr first = Expr::apply(Kind::Max, {inside.operand(0).operand(0), zero});
  Expr end = Expr::apply(Kind::Min, {inside.operand(1).operand(1), index.bound()});
  return Expr::apply(Kind::Max, {Expr::apply(Kind::Sub, {end, first}), zero});
}

Expr reduceInside(llvm::StringRef name, llvm::ArrayRef<Expr> indices, Expr body, Expr inside) {
  auto integer = [&](int64_t value) { return Expr::integer(body.getContext(), value); };
  auto real = [&](double value) { return Expr::real(body.getContext(), value); };
  auto masked = [&](Expr outside) { return Expr::apply(Kind::Where, {inside, body, outside}); };
  auto over = [&](Kind kind, Expr term) { return Expr::reduce(kind, indices, term); };
  if (name == "softmax" || name == "logsumexp")
    return expand({name, {indices.begin(), indices.end()}, masked(real(-INFINITY))});
  if (name == "cumsum")
    return Expr::cumsum(indices[0], masked(integer(0)), indices[0]);
  if (name == "mean")
    return Expr::apply(Kind::Div, {over(Kind::Sum, masked(integer(0))),
                                   indices.size() == 1 ? lengthOf(inside) : over(Kind::Sum, inside)});

  const Kind kind = *reductionNamed(name);
  if (kind == Kind::Any || kind == Kind::All)
    return over(kind, kind == Kind::Any ? Expr::apply(Kind::And, {inside, body})
                                        : Expr::apply(Kind::Or, {Expr::apply(Kind::Not, inside), body}));
  if (kind == Kind::Sum || kind == Kind::Prod)
    return over(kind, masked(integer(kind == Kind::Prod)));
  const bool seeksLargest = kind == Kind::MaxOf || kind == Kind::Argmax;
  Expr extreme =
      over(kind, masked(body.domain() == Domain::Real ? real(seeksLargest ? -INFINITY : INFINITY)
                                                      : integer(seeksLargest ? INT64_MIN : INT64_MAX)));
  if (kind == Kind::MaxOf || kind == Kind::MinOf)
    return extreme;
  // A point before the segment wins only a tie, which belongs to the segment's first.
  Expr first = inside.operand(0).operand(0);
  return Expr::apply(Kind::Where,
                     {over(Kind::Any, inside), Expr::apply(Kind::Max, {extreme, first}), integer(-1)});
}

} // namespace nautilus::syntax
