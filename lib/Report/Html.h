#pragma once

#include "llvm/Support/FormatVariadic.h"

namespace nautilus::report {

/// Markup. Only a literal becomes markup as it stands: any other text that enters is escaped.
class Html {
public:
  Html() = default;

  /// Fills in "{0}", "{1}", ... with markup, text or numbers.
  template <size_t Length, typename... Parts>
  explicit Html(const char (&pattern)[Length], const Parts &...parts)
      : text(llvm::formatv(pattern, spell(parts)...)) {}

  Html &operator+=(const Html &more) {
    text += more.text;
    return *this;
  }
  const std::string &str() const { return text; }

private:
  static std::string spell(const Html &markup) { return markup.text; }
  static std::string spell(llvm::StringRef plain);
  /// To a tenth, which suits coordinates, and without a trailing ".0".
  static std::string spell(double number);

  std::string text;
};

/// Three digits and a metric prefix: "648 TFLOP/s", "1.2 ms".
std::string withPrefix(double value, llvm::StringRef unit);

} // namespace nautilus::report
