#include "Html.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <cmath>

namespace nautilus::report {

std::string Html::spell(llvm::StringRef plain) {
  std::string valid = llvm::json::isUTF8(plain) ? plain.str() : llvm::json::fixUTF8(plain), escaped;
  llvm::raw_string_ostream out(escaped);
  llvm::printHTMLEscaped(valid, out);
  return escaped;
}

std::string Html::spell(double number) {
  std::string digits = llvm::formatv("{0:F1}", number);
  return digits.ends_with(".0") ? digits.substr(0, digits.size() - 2) : digits;
}

std::string withPrefix(double value, llvm::StringRef unit) {
  static constexpr const char *kPrefixes[] = {"n", "µ", "m", "", "k", "M", "G", "T", "P"};
  double power = value > 0 ? std::floor(std::log10(value / 0.9995) / 3) : 0;
  int step = int(std::clamp(power, -3.0, unit == "s" ? 0.0 : 5.0));
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.3g ", value / std::pow(1000, step)) << kPrefixes[step + 3]
                                 << unit;
  return text;
}

} // namespace nautilus::report
