// The rules of LoopProblem.h in linear integer arithmetic. Node n starts at tn = sn * ii + xn, where the
// stage sn has so few values that the product is a choice among multiples.
#include "nautilus/Scheduler/Modulo.h"

#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <z3.h>

using llvm::formatv;

namespace nautilus::modulo {
namespace {

/// Z3 is loaded on first use, so that nothing else waits for it or needs it.
class Z3Session {
public:
  Z3Session() {
    if (!library().isValid())
      return;
    Z3_config config = find<decltype(Z3_mk_config)>("Z3_mk_config")();
    context = find<decltype(Z3_mk_context)>("Z3_mk_context")(config);
    find<decltype(Z3_del_config)>("Z3_del_config")(config);
    // The default handler exits.
    find<decltype(Z3_set_error_handler)>("Z3_set_error_handler")(context, nullptr);
  }
  ~Z3Session() {
    if (context)
      find<decltype(Z3_del_context)>("Z3_del_context")(context);
  }
  Z3Session(const Z3Session &) = delete;
  Z3Session &operator=(const Z3Session &) = delete;

  explicit operator bool() const { return context; }

  /// Runs SMT-LIB commands, and returns what they print.
  std::string run(const std::string &commands) {
    auto *evaluate = find<decltype(Z3_eval_smtlib2_string)>("Z3_eval_smtlib2_string");
    return llvm::StringRef(evaluate(context, commands.c_str())).trim().str();
  }

private:
  static llvm::sys::DynamicLibrary &library() {
    static auto loaded = llvm::sys::DynamicLibrary::getPermanentLibrary("libz3.so.4");
    return loaded;
  }
  template <typename Function>
  static Function *find(const char *name) {
    return reinterpret_cast<Function *>(library().getAddressOfSymbol(name));
  }

  Z3_context context = nullptr;
};

} // namespace

static void stateStarts(const Problem &problem, llvm::raw_ostream &out) {
  out << "(declare-const ii Int)\n";
  for (size_t node = 0; node < problem.nodes.size(); ++node)
    out << formatv("(declare-const t{0} Int) (declare-const x{0} Int) (declare-const s{0} Int)\n", node);
  for (size_t node = 0; node < problem.nodes.size(); ++node) {
    out << "(assert (or";
    for (int64_t stage = 0; stage < kMostStages; ++stage)
      out << formatv(" (and (= s{0} {1}) (= t{0} (+ x{0} (* {1} ii))))", node, stage);
    out << "))\n";
  }
  out << "(assert (or";
  for (size_t node = 0; node < problem.warpNodes; ++node)
    out << formatv(" (= s{0} 0)", node);
  out << "))\n";
}

/// Rules 1 and 2.
static void stateEdgesAndWarps(const Problem &problem, llvm::raw_ostream &out) {
  for (const Edge &edge : problem.edges)
    out << formatv("(assert (>= (+ t{0} (* {1} ii)) (+ t{2} {3})))\n", edge.to, edge.distance, edge.from,
                   edge.latency);
  for (size_t a = 0; a < problem.warpNodes; ++a) {
    out << formatv("(assert (<= 0 x{0} (- ii {1})))\n", a, problem.nodes[a].cycles);
    for (size_t b = 0; b < a; ++b)
      out << formatv("(assert (or (<= (+ x{0} {1}) x{2}) (<= (+ x{2} {3}) x{0})))\n", a,
                     problem.nodes[a].cycles, b, problem.nodes[b].cycles);
  }
  // This follows from the rest, but only after every order has been tried.
  int64_t busy = 0;
  for (size_t node = 0; node < problem.warpNodes; ++node)
    busy += problem.nodes[node].cycles;
  out << formatv("(assert (>= ii {0}))\n", std::max(busy, problem.load()[Matrix]));
}

/// Rules 3 to 5.
static void stateProducts(const Problem &problem, llvm::raw_ostream &out) {
  out << "(define-fun runsOn () Bool (and " << (problem.mayRunOn ? "true" : "false");
  for (size_t node = 0; node < problem.warpNodes; ++node)
    out << formatv(" (= s{0} {1})", node, int(problem.nodes[node].kind == Node::Kind::Wait));
  out << "))\n";
  for (const Product &a : problem.products) {
    out << formatv("(assert (= s{0} s{1})) (assert (or runsOn (= s{0} s{2})))\n", a.issue, a.run, a.wait);
    for (const Product &b : problem.products)
      out << formatv("(assert (<= (+ x{0} {1}) (ite (< x{2} x{3}) x{4} (+ x{4} ii))))\n", a.run,
                     problem.nodes[a.run].cycles, a.issue, b.issue, b.run);
    for (size_t node = 0; node < problem.warpNodes; ++node)
      if (problem.nodes[node].writesOperand && node != a.issue)
        out << formatv("(assert (ite runsOn (< x{2} x{0} x{1}) (not (< x{1} x{0} x{2}))))\n", node, a.issue,
                       a.wait);
  }
}

/// Rule 6. The trip that a live value belongs to may have started in any of the stages, or just before.
static void stateRegisters(const Problem &problem, llvm::raw_ostream &out) {
  for (size_t node = 0; node < problem.warpNodes; ++node) {
    out << formatv("(assert (>= {0} (+ 0 {1}", problem.registerLimit,
                   problem.fixedRegisters + problem.nodes[node].scratchRegisters);
    for (const Lifetime &lifetime : problem.lifetimes)
      for (int64_t age = 0; age <= kMostStages; ++age) {
        // Compared as stages and places, which needs no arithmetic on the interval.
        auto isAfter = [&](size_t other, int64_t trips) {
          return formatv("(ite (> x{0} x{1}) (>= (+ s{0} {2}) {3}) (> (+ s{0} {2}) {3}))", other, node, trips,
                         age)
              .str();
        };
        out << " (ite (and (not " << isAfter(lifetime.node, 0) << ") (or false";
        for (Lifetime::Use use : lifetime.uses)
          out << " " << isAfter(use.node, use.distance);
        out << ")) " << lifetime.registers << " 0)";
      }
    out << ")))\n";
  }
}

static std::optional<Solution> readModel(const Problem &problem, Z3Session &z3) {
  bool isMalformed = false;
  auto valueOf = [&](const std::string &term) {
    std::string text = z3.run("(eval " + term + ")");
    llvm::StringRef digits = text;
    bool isNegative = digits.consume_front("(- ") && digits.consume_back(")");
    int64_t value = 0;
    isMalformed |= digits.getAsInteger(10, value);
    return isNegative ? -value : value;
  };
  Solution solution{valueOf("ii")};
  for (size_t node = 0; node < problem.nodes.size(); ++node)
    solution.starts.push_back(valueOf("t" + std::to_string(node)));
  return isMalformed ? std::nullopt : std::optional(solution);
}

ExactAnswer solveExactly(const Problem &problem, Solution known, double seconds) {
  auto start = std::chrono::steady_clock::now();
  Z3Session z3;
  if (!z3)
    return {known, "Z3 is not installed (libz3.so.4)"};
  std::string rules;
  llvm::raw_string_ostream out(rules);
  for (auto state : {stateStarts, stateEdgesAndWarps, stateProducts, stateRegisters})
    state(problem, out);
  if (std::string complaint = z3.run(rules); !complaint.empty())
    return {known, "Z3 said " + complaint};

  while (true) {
    double left = seconds - std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    std::string verdict = left <= 0
                              ? "unknown"
                              : z3.run(formatv("(set-option :timeout {0}) (assert (< ii {1})) (check-sat)",
                                               int64_t(std::clamp(left * 1e3, 1.0, 1e9)), known.interval));
    if (verdict == "unsat")
      return {known, ""};
    if (verdict != "sat")
      return {known, verdict == "unknown" ? "Z3 ran out of time" : "Z3 said " + verdict};
    std::optional<Solution> found = readModel(problem, z3);
    if (std::string fault = found ? verify(problem, *found) : "it is no list of integers"; !fault.empty())
      return {known, "Z3's answer was refused: " + fault};
    // Z3 may have gained a single cycle. Its order's best timing gains all that the order can.
    known = timeOrder(problem, orderOf(problem, *found)).value_or(*found);
  }
}

} // namespace nautilus::modulo
