#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus::reference {

/// An expression for the number of reads in `value` that have a subscript taken from data outside its tensor.
/// A read counts once for each point of its own indices at which some `where` selects it. Null if there are
/// no such subscripts.
Expr countStrayReads(Expr value);

} // namespace nautilus::reference
