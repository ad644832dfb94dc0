// The parts of `nautilus-tile` share this: it turns expressions into tiles, for the indices that are in
// scope.
#pragma once

#include "TileBuilder.h"
#include "nautilus/Analysis/Masks.h"
#include "nautilus/Dialect/Schedule/Attrs.h"

#include "llvm/ADT/ScopedHashTable.h"

namespace nautilus::tiling {

/// A `nautilus.state`, or a reduction inside an expression, which has no `state`.
struct Running {
  Expr state;
  Kind reduction;
  Expr term, repair;

  Domain domain() const;
  Expr identity() const;
};

/// The points that a loop visits. Any of the expressions may be null.
struct Iteration {
  llvm::SmallVector<Expr> indices;
  Expr begin, end, live;
  /// Of a store's serial indices.
  bool isRows = false;
};

/// The subscripts of a load or a store.
struct Access {
  llvm::SmallVector<mlir::Value> offsets;
  mlir::ArrayAttr along;
  tile::Axes axes;
};

/// The extent of an index's tiles; 1 for a scalar.
int64_t extentOf(Expr index, TilingAttr tiling);

class Emitter {
public:
  Emitter(ProgramOp program, TilingAttr tiling, TileBuilder &builder);

  /// What is bound, opened or emitted during a scope's life is forgotten at its end.
  class Scope {
  public:
    explicit Scope(Emitter &emitter) : emitter(emitter), values(emitter.values), open(emitter.tiles.size()) {}
    ~Scope() { emitter.tiles.truncate(open); }

  private:
    Emitter &emitter;
    llvm::ScopedHashTableScope<Expr, mlir::Value> values;
    size_t open;
  };

  void bind(Expr symbol, mlir::Value value) { values.insert(symbol, value); }
  /// Brings an index into scope, at the tile that `number` counts from `origin`, of at most `count`.
  void open(Expr index, Expr origin, Expr number, Expr count, bool isRow);
  llvm::ArrayRef<IndexTile> openTiles() const { return tiles; }
  const IndexTile &tileAt(Expr index) const;

  int64_t extentOf(Expr index) const;
  tile::Axes axesAlong(llvm::ArrayRef<Expr> indices) const;
  /// The axes of the expression's free indices, and of the states that it reads and that are bound.
  tile::Axes axesOfReads(Expr expr) const;
  mlir::Type typeFor(Domain domain) const;

  /// In the type of the expression's own domain, or of a higher one.
  mlir::Value emit(Expr expr);
  mlir::Value emit(Expr expr, Domain domain);
  /// Converted to a storage type, with no round trip through a wider one.
  mlir::Value emitAs(Expr expr, Element element);
  Access emitAccess(llvm::ArrayRef<Expr> subscripts);
  /// The type that a product's factors are fed in.
  Element factorElement(Expr lhs, Expr rhs) const;

  /// Runs `trip` in each trip of the loops, with the indices open. It takes the carried values, and the
  /// conditions for a point of the tile to be inside the range; it returns the values to carry on.
  using Trip = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange, llvm::ArrayRef<Expr>)>;
  llvm::SmallVector<mlir::Value> emitLoops(const Iteration &iteration, mlir::ValueRange carried, Trip trip);
  bool isOneTrip(const Iteration &iteration) const;

  /// The final value of each reduction.
  llvm::SmallVector<mlir::Value> emitReductions(const Iteration &iteration, llvm::ArrayRef<Running> states);

  TileBuilder &builder;

private:
  /// `origin`, plus the position in the tile of the index `along` unless that is null.
  struct Position {
    Expr origin, along;
  };
  Position positionOf(Expr integer, llvm::DenseMap<Expr, Position> &known) const;
  mlir::Value emitPosition(Position position);

  mlir::Value emitNode(Expr expr);
  mlir::Value emitLoad(Expr read);
  mlir::Value emitDistance(Expr integer);
  mlir::Value emitConjunction(llvm::ArrayRef<Expr> conditions);
  mlir::Value emitWhere(Expr where, llvm::function_ref<mlir::Value(Expr)> emitBranch);

  llvm::SmallVector<mlir::Value> emitLevel(const Iteration &iteration, size_t level, mlir::ValueRange carried,
                                           llvm::SmallVector<Expr> inside, Trip trip);

  TilingAttr tiling;
  Element realElement;
  llvm::ScopedHashTable<Expr, mlir::Value> values;
  llvm::SmallVector<IndexTile> tiles;
  Scope outermost{*this};
};

} // namespace nautilus::tiling
