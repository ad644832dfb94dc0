// Element-wise operations that wait for the same products share a node. Along any dependence within a trip
// those sets only grow, and through a product they grow strictly, so the nodes form no cycle.
#include "LoopGraphParts.h"

#include "nautilus/Analysis/MatrixProducts.h"

#include <map>

using namespace mlir;

namespace nautilus {

using NodeKind = modulo::Node::Kind;

std::string unusedName(const std::string &name, function_ref<bool(StringRef)> isTaken) {
  std::string candidate = name;
  for (int count = 2; isTaken(candidate); ++count)
    candidate = name + "." + std::to_string(count);
  return candidate;
}

namespace {

/// Sets of products, a bit each.
struct Sources {
  /// Those in this trip that lead to the operation, by any path.
  uint64_t earlier = 0;
  /// Those in any trip that lead to it through no other product.
  uint64_t direct = 0;
  auto operator<=>(const Sources &) const = default;
};

class Clustering {
public:
  explicit Clustering(scf::ForOp loop) : loop(loop), products(loop.getOps<simt::ProductOp>()) {
    for (Operation &op : loop.getBody()->without_terminator())
      if (!isa<simt::GetOp, simt::ReleaseOp>(op) && !isRedone(&op))
        members.insert(&op);
    while (spreadSources()) {
    }
    // Users first, since some operations join theirs.
    for (Operation *op : llvm::reverse(members))
      leaders[op] = chooseLeader(op);
    for (Operation *op : members)
      clusters[leaders[op]].push_back(op);
  }

  /// Emits the nodes in the body's order as far as dependences allow, with each wait behind its product.
  void fill(LoopGraph &graph) {
    DenseSet<Operation *> done;
    std::function<void(Operation *)> emit = [&](Operation *leader) {
      if (!done.insert(leader).second)
        return;
      for (Operation *op : clusters[leader])
        for (Value input : inputsOf(op))
          if (Operation *source = leaders.lookup(input.getDefiningOp()))
            emit(source);
      auto &nodes = graph.problem.nodes;
      NodeKind kind = isa<simt::ProductOp>(leader) ? NodeKind::Issue
                      : isa<simt::WaitOp>(leader)  ? NodeKind::Wait
                                                   : NodeKind::Work;
      auto isTaken = [&](StringRef name) {
        return llvm::any_of(nodes, [&](const modulo::Node &node) { return node.name == name; });
      };
      nodes.push_back({kind, unusedName(nameOf(leader), isTaken)});
      graph.operations.push_back(clusters[leader]);
      if (auto product = dyn_cast<simt::ProductOp>(leader))
        emit(waitOf(product));
    };
    for (Operation *op : members)
      if (leaders[op] == op)
        emit(op);
    graph.problem.warpNodes = graph.operations.size();
  }

private:
  bool isRedone(Operation *op) const {
    if (!isa<tile::MapOp, tile::CastOp, tile::SizeOp, arith::ConstantOp>(op) ||
        !tile::axesOf(op->getResult(0)).empty() ||
        llvm::is_contained(op->getUsers(), scf::ForOp(loop).getBody()->getTerminator()))
      return false;
    return llvm::none_of(op->getOperands(), [&](Value input) {
      return members.contains(originOf(input, loop).value.getDefiningOp()) || originOf(input, loop).distance;
    });
  }

  bool spreadSources() {
    bool grew = false;
    for (Operation *op : members) {
      Sources found;
      for (Value input : inputsOf(op)) {
        auto [value, distance] = originOf(input, loop);
        Sources before = sources.lookup(value.getDefiningOp());
        found.direct |= before.direct;
        found.earlier |= distance ? 0 : before.earlier;
      }
      if (auto product = dyn_cast<simt::ProductOp>(op)) {
        found.direct = uint64_t{1} << (llvm::find(products, product) - products.begin());
        found.earlier |= found.direct;
      }
      grew |= std::exchange(sources[op], found) != found;
    }
    return grew;
  }

  Operation *chooseLeader(Operation *op) {
    if (isa<simt::ProductOp, simt::WaitOp, simt::PackOp, simt::StageOp>(op))
      return op;
    // Null stands for the next trip.
    SetVector<Operation *> users;
    for (Operation *user : op->getUsers())
      users.insert(leaders.lookup(loop.getBody()->findAncestorOpInBlock(*user)));
    Operation *only = users.size() == 1 ? users.front() : nullptr;
    // Narrowing is what fills the fragments' registers.
    if (isa<tile::CastOp>(op) && isa_and_present<simt::PackOp>(only))
      return only;
    if (sources[op] == Sources()) {
      // A load is worth starting early. Other work that waits for no product would only hold registers.
      auto waitsForProducts = [&](Operation *user) { return user && sources[user] != Sources(); };
      if (isa<tile::LoadOp>(op) && llvm::all_of(users, waitsForProducts))
        return op;
      if (only && !isa<simt::ProductOp>(only))
        return only;
    }
    return leaderOfSources.try_emplace(sources[op], op).first->second;
  }

  std::string nameOf(Operation *leader) {
    auto over = [](StringRef verb, Operation *product) {
      return (verb + "." + cast<simt::ProductOp>(product).contractedAxis().name.getValue()).str();
    };
    if (isa<simt::ProductOp>(leader))
      return over("product", leader);
    if (isa<simt::WaitOp>(leader))
      return over("wait", leader->getOperand(0).getDefiningOp());
    if (auto stage = dyn_cast<simt::StageOp>(leader))
      return "stage." + stage.getType().getChannel().str();
    if (auto load = dyn_cast<tile::LoadOp>(leader))
      return "load." + load.getTensor().label().str();
    for (simt::ProductOp product : products)
      for (Value input : product->getOperands())
        if (leaders.lookup(input.getDefiningOp()) == leader)
          return over(isa<simt::PackOp>(leader) ? "pack" : "before", product);
    uint64_t earlier = sources[leader].earlier;
    return earlier ? over("after", products[llvm::Log2_64(earlier)]) : "work";
  }

  scf::ForOp loop;
  SmallVector<simt::ProductOp> products;
  SetVector<Operation *> members;
  DenseMap<Operation *, Sources> sources;
  /// A cluster is known by its last operation.
  DenseMap<Operation *, Operation *> leaders;
  std::map<Sources, Operation *> leaderOfSources;
  DenseMap<Operation *, SmallVector<Operation *>> clusters;
};

} // namespace

void clusterOperations(LoopGraph &graph) { Clustering(graph.loop).fill(graph); }

} // namespace nautilus
