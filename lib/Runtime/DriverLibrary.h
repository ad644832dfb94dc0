// A GPU's driver, or an emulator in its place, opened at run time.
#pragma once

#include <string>
#include <vector>

namespace nautilus {

class DriverLibrary {
public:
  /// An entry point whose every call is checked.
  template <typename... Parameters>
  class Function {
  public:
    Function(const DriverLibrary &driver, const char *name)
        : driver(driver), name(name), pointer(reinterpret_cast<int (*)(Parameters...)>(driver.find(name))) {}

    void operator()(Parameters... arguments) const {
      if (int status = unchecked(arguments...))
        driver.fail(name, pointer ? status : 0);
    }
    /// For destructors, and for callers that expect a failure.
    int unchecked(Parameters... arguments) const { return pointer ? pointer(arguments...) : -1; }

  private:
    const DriverLibrary &driver;
    const char *name;
    int (*pointer)(Parameters...);
  };

  /// Opens the first of `paths` that it can, or throws InputError. It is never closed, as a driver keeps
  /// threads. `recent` says what to install in place of one that is too old.
  DriverLibrary(const std::vector<std::string> &paths, const char *recent);
  DriverLibrary(const DriverLibrary &) = delete;
  virtual ~DriverLibrary() = default;

  /// Null if the library lacks the symbol.
  void *find(const char *symbol) const;
  virtual std::string nameOf(int status) const = 0;

private:
  /// A status of 0 says that the function is missing.
  [[noreturn]] void fail(const char *function, int status) const;

  void *library = nullptr;
  const char *recent;
};

} // namespace nautilus
