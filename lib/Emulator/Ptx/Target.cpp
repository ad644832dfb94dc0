#include "Ptx/Target.h"

#include "Fault.h"

#include <algorithm>
#include <charconv>

namespace nautilus::emulator {

Target::Target(std::string_view name, unsigned deviceCapability) : specific(name.ends_with('a')) {
  if (name.starts_with("sm_"))
    std::from_chars(name.data() + 3, name.data() + name.size(), capability);
  if (!capability || capability > deviceCapability || (specific && capability != deviceCapability))
    fail(Status::InvalidPtx, "the emulated device is sm_%u, and cannot run PTX for '.target %s'",
         deviceCapability, std::string(name).c_str());
}

const char *Target::lacks(const syntax::Statement &statement) const {
  auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return statement.opcode == word || std::ranges::count(statement.modifiers, word);
    });
  };
  if (statement.opcode == "wgmma")
    return specific && capability == 90 ? nullptr : "sm_90a";
  if (mentions({"setmaxnreg", "replace"}))
    return specific ? nullptr : "sm_90a or sm_120a";
  if (capability < 90 && mentions({"bulk", "tensormap", "cluster", "shared::cluster", "mapa", "stmatrix",
                                   "elect", "try_wait", "expect_tx", "griddepcontrol", "s16x2", "u16x2"}))
    return "sm_90 or later";
  if (capability < 90 && statement.opcode == "fence" && mentions({"proxy"}))
    return "sm_90 or later";
  if (capability < 89 && mentions({"e4m3", "e5m2", "e4m3x2", "e5m2x2"}))
    return "sm_89 or later";
  return nullptr;
}

} // namespace nautilus::emulator
