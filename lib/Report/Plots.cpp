#include "Charts.h"

#include <cmath>

namespace nautilus::report {

static constexpr double kLeft = 110, kRight = kChartWidth - 24, kTop = 22, kBottom = 250, kHeight = 292;

namespace {

/// Maps values to pixels.
struct Scale {
  double least, most, from, to;
  bool isLogarithmic = false;

  double operator()(double value) const {
    double share =
        isLogarithmic ? std::log(value / least) / std::log(most / least) : (value - least) / (most - least);
    return from + share * (to - from);
  }

  /// Powers of ten, or a few round numbers.
  std::vector<double> marks() const {
    std::vector<double> values;
    double step = std::pow(10, std::floor(std::log10((most - least) / 2)));
    step *= (most - least) / step > 10 ? 5 : (most - least) / step > 5 ? 2 : 1;
    auto markAt = [&](int count) {
      return isLogarithmic ? least * std::pow(10, count) : least + step * count;
    };
    for (int count = 0; markAt(count) <= most * 1.001; ++count)
      values.push_back(markAt(count));
    return values;
  }
};

} // namespace

/// Whole decades, with room around the values.
static Scale decadesAround(llvm::ArrayRef<double> values, double from, double to) {
  return {std::pow(10, std::floor(std::log10(*llvm::min_element(values) / 1.2))),
          std::pow(10, std::ceil(std::log10(*llvm::max_element(values) * 1.02))), from, to, true};
}

static Html plot(llvm::StringRef title, const Scale &x, llvm::StringRef across, const Scale &y,
                 llvm::StringRef unit, const Html &content) {
  Html grid;
  for (double mark : x.marks())
    grid += Html("<path class='grid' d='M{0} {1}V{2}'/><text class='faint' x='{0}' y='{3}' "
                 "text-anchor='middle'>{4}</text>\n",
                 x(mark), kTop, kBottom, kBottom + 16,
                 mark > 0 && mark < 0.1 ? llvm::formatv("{0:e0}", mark).str() : Html("{0}", mark).str());
  for (double mark : y.marks())
    grid += Html("<path class='grid' d='M{0} {1}H{2}'/><text class='faint' x='{3}' y='{4}' "
                 "text-anchor='end'>{5}</text>\n",
                 kLeft, y(mark), kRight, kLeft - 8, y(mark) + 4, withPrefix(mark, unit));
  return Html("<svg viewBox='0 0 {0} {1}' role='img' aria-label='{2}'>{3}"
              "<text class='faint' x='{4}' y='{5}' text-anchor='middle'>{6}</text>{7}</svg>\n",
              kChartWidth, kHeight, title, grid, (kLeft + kRight) / 2, kHeight - 6, across, content);
}

static std::vector<std::pair<llvm::StringRef, double>> peaksOf(const Device &device) {
  constexpr double kFmaPorts = 2;
  double cycles = device.processors * device.hertz;
  if (device.gpu)
    return {{"matrix units", cycles * device.gpu->matrixFlops},
            {"f32 arithmetic", cycles * 2 * device.gpu->arithmeticLanes}};
  return {{"f32 vectors", cycles * 2 * kFmaPorts * (device.cpu ? device.cpu->vectorBytes / 4.0 : 1)}};
}

Html drawRoofline(const Facts &facts, llvm::ArrayRef<double> seconds) {
  double bandwidth = facts.device->memoryBytesPerSecond;
  std::vector<double> intensities = {2}, rates;
  for (auto [name, peak] : peaksOf(*facts.device)) {
    intensities.push_back(2 * peak / bandwidth);
    rates.push_back(peak);
  }
  auto shown = llvm::make_filter_range(llvm::zip(facts.kernels, seconds), [](auto each) {
    return std::get<0>(each).flops > 0 && std::get<0>(each).bytes > 0 && std::get<1>(each) > 0;
  });
  for (auto [kernel, time] : shown) {
    intensities.push_back(kernel.flops / kernel.bytes);
    rates.push_back(kernel.flops / time);
  }
  Scale x = decadesAround(intensities, kLeft, kRight);
  rates.push_back(x.least * bandwidth);
  Scale y = decadesAround(rates, kBottom, kTop);

  double midway = std::sqrt(x.least * peaksOf(*facts.device).front().second / bandwidth);
  Html content("<text x='{0}' y='{1}' text-anchor='end'>memory, {2}</text>\n", x(midway) - 6,
               y(midway * bandwidth) - 6, withPrefix(bandwidth, "B/s"));
  for (auto [name, peak] : peaksOf(*facts.device))
    content += Html("<path class='roof' d='M{0} {1}L{2} {3}H{4}'/><text x='{4}' y='{5}' "
                    "text-anchor='end'>{6}, {7}</text>\n",
                    kLeft, y(x.least * bandwidth), x(peak / bandwidth), y(peak), kRight, y(peak) - 7, name,
                    withPrefix(peak, "FLOP/s"));
  std::vector<std::pair<double, double>> labels;
  for (auto [kernel, time] : shown) {
    double across = x(kernel.flops / kernel.bytes), up = y(kernel.flops / time);
    // A name goes under its point, or under the names that are there already.
    double line = up + 19;
    while (llvm::any_of(
        labels, [&](auto at) { return std::abs(at.first - across) < 70 && std::abs(at.second - line) < 13; }))
      line += 13;
    labels.emplace_back(across, line);
    content +=
        Html("<circle class='point' cx='{0}' cy='{1}' r='5'><title>{2}: {3}, predicted</title></circle>"
             "<text x='{0}' y='{4}' text-anchor='middle'>{2}</text>\n",
             across, up, kernel.name, withPrefix(kernel.flops / time, "FLOP/s"), line);
  }
  return plot("Predicted roofline", x, "FLOP for each byte of memory traffic", y, "FLOP/s", content);
}

Html drawSearch(llvm::ArrayRef<double> bestSeconds) {
  // Until a trial succeeds there is no best.
  auto isTime = [](double seconds) { return std::isfinite(seconds) && seconds > 0; };
  const double *first = llvm::find_if(bestSeconds, isTime);
  if (first == bestSeconds.end())
    return Html("<p>No trial gave a time.</p>\n");
  Scale x{0, std::max(2.0, double(bestSeconds.size())), kLeft, kRight}, y{0, 1.1 * *first, kBottom, kTop};
  Html steps;
  for (auto [trial, seconds] : llvm::enumerate(bestSeconds))
    if (isTime(seconds))
      steps += steps.str().empty() ? Html("M{0} {1}", x(double(trial + 1)), y(seconds))
                                   : Html("H{0}V{1}", x(double(trial + 1)), y(seconds));
  return plot("Best time against trials", x, "trials", y, "s",
              Html("<path class='curve' d='{0}'/><circle class='point' cx='{1}' cy='{2}' r='4'/>"
                   "<text x='{1}' y='{3}' text-anchor='end'>{4}</text>\n",
                   steps, x(double(bestSeconds.size())), y(bestSeconds.back()), y(bestSeconds.back()) + 19,
                   withPrefix(bestSeconds.back(), "s")));
}

} // namespace nautilus::report
