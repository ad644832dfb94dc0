#include "Charts.h"

#include "llvm/Support/MathExtras.h"

namespace nautilus::report {

using modulo::Node;

static constexpr double kLeft = 190, kRight = 16, kTop = 6, kRowHeight = 30, kBarHeight = 22,
                        kLetterWidth = 6.8;
static constexpr int64_t kIntervalsShown = 2, kTripColours = 4;

namespace {

enum Row : uint8_t { CopyRow, WarpRow, MatrixRow, ArithmeticRow, SpecialRow, kRows };

class Timeline {
public:
  explicit Timeline(const PipelineFacts &loop) : loop(loop), interval(loop.timing.interval) {}

  Html draw() {
    drawFrame();
    for (auto [node, start] : llvm::zip(loop.problem.nodes, loop.timing.starts)) {
      drawBars(node.kind == Node::Kind::Copy  ? CopyRow
               : node.kind == Node::Kind::Run ? MatrixRow
                                              : WarpRow,
               node, start, node.cycles);
      if (node.kind != Node::Kind::Work)
        continue;
      drawBars(ArithmeticRow, node, start, node.load[modulo::Arithmetic]);
      // Reductions come first, and the functions that need them last.
      drawBars(SpecialRow, node, start + node.cycles - node.load[modulo::Special],
               node.load[modulo::Special]);
    }
    body += ticks;
    return Html("<svg viewBox='0 0 {0} {1}' role='img' aria-label='Predicted timeline of the loop over "
                "{2}'>{3}</svg>\n",
                kChartWidth, bottom() + 24, loop.name, body);
  }

private:
  static double bottom() { return kTop + int(kRows) * kRowHeight; }
  double xOf(int64_t cycle) const {
    return kLeft + (kChartWidth - kLeft - kRight) * double(cycle) / double(kIntervalsShown * interval);
  }

  void drawFrame() {
    modulo::Load load = loop.problem.load();
    auto busy = [&](modulo::Unit unit) {
      return llvm::formatv("{0} {1}%", modulo::kUnitNames[unit], (200 * load[unit] / interval + 1) / 2).str();
    };
    const std::string labels[] = {"producer: " + busy(modulo::Copier), "consumer warps", busy(modulo::Matrix),
                                  busy(modulo::Arithmetic), busy(modulo::Special)};
    for (auto [row, label] : llvm::enumerate(labels)) {
      double y = kTop + double(row) * kRowHeight;
      body += Html("<rect class='lane' x='{0}' y='{1}' width='{2}' height='{3}'/>"
                   "<text x='{4}' y='{5}' text-anchor='end'>{6}</text>\n",
                   kLeft, y, kChartWidth - kLeft - kRight, kBarHeight, kLeft - 10, y + 15, label);
    }
    for (int64_t step = 0; step <= kIntervalsShown; ++step)
      body += Html("<path class='rule' d='M{0} 0V{1}'/><text class='faint' x='{0}' y='{2}' "
                   "text-anchor='{3}'>{4} cycles</text>\n",
                   xOf(step * interval), bottom(), bottom() + 15, step == kIntervalsShown ? "end" : "middle",
                   step * interval);
  }

  /// One bar for each trip that shows. An issue or a wait is an instant, and is drawn as a tick.
  void drawBars(Row row, const Node &node, int64_t start, int64_t cycles) {
    int64_t shown = kIntervalsShown * interval;
    double y = kTop + int(row) * kRowHeight;
    for (int64_t trip = llvm::divideFloorSigned(-start - cycles, interval) + 1;
         cycles && start + trip * interval < shown; ++trip) {
      double from = xOf(std::max<int64_t>(0, start + trip * interval));
      double width = std::max(1.5, xOf(std::min(shown, start + trip * interval + cycles)) - from);
      bool isInstant = node.kind == Node::Kind::Issue || node.kind == Node::Kind::Wait;
      std::string name =
          llvm::formatv("{0} (n{1}{2})", node.name, trip > 0 ? "+" : "", trip ? std::to_string(trip) : "");
      Html tip("<title>{0}: {1} cycles from cycle {2}</title>", name, cycles, start + trip * interval);
      if (isInstant) {
        ticks += Html("<path class='tick' d='M{0} {1}l-4 {2}h8z'>{3}</path>\n", from,
                      node.kind == Node::Kind::Issue ? y + kBarHeight + 6 : y - 6,
                      node.kind == Node::Kind::Issue ? -7 : 7, tip);
        continue;
      }
      body += Html("<rect class='trip{0}' x='{1}' y='{2}' width='{3}' height='{4}' rx='2'>{5}</rect>\n",
                   llvm::mod(trip, kTripColours), from, y, width, kBarHeight, tip);
      for (const std::string &label : {name, node.name})
        if (kLetterWidth * double(label.size()) + 6 <= width) {
          body += Html("<text class='bar' x='{0}' y='{1}'>{2}</text>\n", from + width / 2, y + 15, label);
          break;
        }
    }
  }

  const PipelineFacts &loop;
  int64_t interval;
  Html body, ticks;
};

} // namespace

Html drawTimeline(const PipelineFacts &loop) { return Timeline(loop).draw(); }

} // namespace nautilus::report
