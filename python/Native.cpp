// The C API for Python. A tensor crosses as (address, type, shape, strides, DLPack's device type, device).
#include "nautilus-c/compiler.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <utility>

namespace nb = nanobind;

namespace {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct InputError : Error {
  using Error::Error;
};
struct SpecError : InputError {
  using InputError::InputError;
};

void check(NautilusStatus status) {
  switch (status) {
  case NAUTILUS_OK:
    return;
  case NAUTILUS_INVALID_INPUT:
    throw InputError(nautilusLastError());
  case NAUTILUS_INVALID_SPEC:
    throw SpecError(nautilusLastError());
  case NAUTILUS_OUT_OF_MEMORY:
    throw std::bad_alloc();
  default:
    throw Error(nautilusLastError());
  }
}

template <typename T, void (*release)(T *)>
struct Handle {
  Handle() = default;
  Handle(Handle &&other) noexcept : raw(std::exchange(other.raw, nullptr)) {}
  ~Handle() { release(raw); }
  T *raw = nullptr;
};
using Spec = Handle<NautilusSpec, nautilusSpecRelease>;
using Module = Handle<NautilusModule, nautilusModuleRelease>;
using Executable = Handle<NautilusExecutable, nautilusExecutableRelease>;
using Call = Handle<NautilusCall, nautilusCallRelease>;

using Shape = std::vector<int64_t>;
using Tensors = std::vector<std::tuple<uintptr_t, std::string, Shape, Shape, int, int>>;
using Sizes = std::map<std::string, int64_t>;

DLDevice deviceOf(int type, int ordinal) { return {static_cast<DLDeviceType>(type), ordinal}; }

std::vector<DLTensor> describe(Tensors &tensors) {
  std::vector<DLTensor> described;
  for (auto &[address, type, shape, strides, deviceType, ordinal] : tensors) {
    if (strides.size() != shape.size())
      throw InputError("a tensor needs a stride for each dimension");
    described.push_back({reinterpret_cast<void *>(address), deviceOf(deviceType, ordinal),
                         static_cast<int>(shape.size()), nautilusTypeNamed(type.c_str()), shape.data(),
                         strides.data()});
  }
  return described;
}

auto listTensors(const NautilusTensorInfo *first, size_t count) {
  std::vector<std::tuple<std::string, std::string, Shape>> tensors;
  for (const NautilusTensorInfo *info = first; info != first + count; ++info)
    tensors.emplace_back(info->name, info->type, Shape(info->shape, info->shape + info->ndim));
  return tensors;
}

auto listSignature(const NautilusSignature *signature) {
  Sizes sizes;
  for (size_t i = 0; i < signature->sizeCount; ++i)
    sizes[signature->sizes[i].name] = signature->sizes[i].value;
  return std::tuple(std::string(signature->name), listTensors(signature->inputs, signature->inputCount),
                    listTensors(signature->results, signature->resultCount), sizes);
}

Module compile(const Spec &spec, const std::string &target, const std::string &precision, const Sizes &sizes,
               Tensors inputs, bool explain, bool cache) {
  std::vector<NautilusSize> named;
  for (const auto &[name, value] : sizes)
    named.push_back({name.c_str(), value});
  const std::vector<DLTensor> tensors = describe(inputs);
  const uint32_t flags = NAUTILUS_COMPILE_LAZILY | (explain ? NAUTILUS_COMPILE_EXPLAIN : 0) |
                         (cache ? 0 : NAUTILUS_COMPILE_NO_CACHE);
  const NautilusCompileOptions options{sizeof(options), target.c_str(), precision.c_str(), flags,
                                       named.data(),    named.size(),   tensors.data(),    tensors.size()};
  Module module;
  check(nautilusCompile(spec.raw, &options, &module.raw));
  return module;
}

} // namespace

NB_MODULE(_native, m) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::set_leak_warnings(false);
  nb::exception<Error> error(m, "Error", PyExc_RuntimeError);
  nb::exception<InputError> inputError(m, "InputError", error);
  nb::exception<SpecError> specError(m, "SpecError", inputError);

  m.def("version", nautilusVersion);
  m.def("add_ptxas_folder", [](const std::string &folder) { check(nautilusAddPtxasFolder(folder.c_str())); });
  m.def("target_of", [](int type, int ordinal) {
    const char *target = nullptr;
    check(nautilusTargetOf(deviceOf(type, ordinal), &target));
    return target;
  });

  m.def("parse", [](nb::bytes text, const std::string &fileName, const std::string &entry) {
    const std::string_view view(text.c_str(), text.size());
    nb::gil_scoped_release unlocked;
    Spec spec;
    check(nautilusSpecParse(view.data(), view.size(), fileName.c_str(), entry.c_str(), &spec.raw));
    return spec;
  });
  nb::class_<Spec>(m, "Spec")
      .def("text", [](const Spec &spec) { return nautilusSpecText(spec.raw); })
      .def("signature", [](const Spec &spec) { return listSignature(nautilusSpecSignature(spec.raw)); })
      .def("compile", compile, Unlocked());

  m.def("load", [](nb::bytes path) {
    Module module;
    check(nautilusModuleLoadFile(path.c_str(), &module.raw));
    return module;
  });
  nb::class_<Module>(m, "Module")
      .def("target", [](const Module &module) { return nautilusModuleTarget(module.raw); })
      .def("signature",
           [](const Module &module) { return listSignature(nautilusModuleSignature(module.raw)); })
      .def("warnings", [](const Module &module) { return nautilusModuleWarnings(module.raw); })
      .def("explanation", [](const Module &module) { return nautilusModuleExplanation(module.raw); })
      .def("save",
           [](const Module &module, nb::bytes path) {
             const char *name = path.c_str();
             nb::gil_scoped_release unlocked;
             check(nautilusModuleSaveFile(module.raw, name));
           })
      .def("place",
           [](const Module &module, int type, int ordinal, int threads) {
             Executable executable;
             check(nautilusExecutableCreate(module.raw, deviceOf(type, ordinal), threads, &executable.raw));
             return executable;
           })
      .def("emulate", [](const Module &module) {
        Executable executable;
        check(nautilusExecutableCreateEmulated(module.raw, &executable.raw));
        return executable;
      });

  nb::class_<Executable>(m, "Executable").def("call", [](const Executable &executable) {
    Call call;
    check(nautilusCallCreate(executable.raw, &call.raw));
    return call;
  });
  nb::class_<Call>(m, "Call")
      .def("infer",
           [](Call &call, Tensors inputs, const Sizes &sizes, size_t resultCount) {
             for (const auto &[name, value] : sizes)
               check(nautilusCallSetSize(call.raw, name.c_str(), value));
             const NautilusTensorInfo *results = nullptr;
             check(nautilusCallInfer(call.raw, describe(inputs).data(), inputs.size(), &results));
             return listTensors(results, resultCount);
           })
      .def(
          "bind",
          [](Call &call, Tensors inputs, Tensors results) {
            size_t bytes = 0;
            check(nautilusCallBind(call.raw, describe(inputs).data(), inputs.size(), describe(results).data(),
                                   results.size(), &bytes));
            return bytes;
          },
          Unlocked())
      .def(
          "launch",
          [](Call &call, uintptr_t workspace, size_t bytes, uintptr_t stream) {
            check(nautilusCallLaunch(call.raw, reinterpret_cast<void *>(workspace), bytes,
                                     reinterpret_cast<void *>(stream)));
          },
          Unlocked())
      .def("kernels", [](const Call &call) {
        std::vector<std::string> names;
        while (const char *name = nautilusCallKernel(call.raw, names.size()))
          names.emplace_back(name);
        return names;
      });
}
