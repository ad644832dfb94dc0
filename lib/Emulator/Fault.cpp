#include "Fault.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

namespace nautilus::emulator {

static std::string formatList(const char *pattern, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  std::string text(std::vsnprintf(nullptr, 0, pattern, arguments), '\0');
  std::vsnprintf(text.data(), text.size() + 1, pattern, again);
  va_end(again);
  return text;
}

std::string format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = formatList(pattern, arguments);
  va_end(arguments);
  return text;
}

std::string quoteLine(std::string_view text, unsigned line) {
  std::string_view rest = text;
  for (unsigned at = 1; at < line; ++at)
    rest.remove_prefix(rest.find('\n') + 1);
  rest = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  std::string shown(rest);
  std::ranges::replace(shown, '\t', ' ');
  if (shown.size() > 160)
    shown.replace(90, shown.size() - 150, " ... ");
  return format("  %u | %s", line, shown.c_str());
}

void fail(Status status, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = formatList(pattern, arguments);
  va_end(arguments);
  throw Fault{status, text};
}

void violate(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = formatList(pattern, arguments);
  va_end(arguments);
  throw Fault{Status::LaunchFailed, text};
}

} // namespace nautilus::emulator
