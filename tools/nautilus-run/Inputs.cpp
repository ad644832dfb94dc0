#include "Inputs.h"

#include "Files.h"

#include "nautilus/Tensors/TensorFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace nautilus::run {

static std::optional<HostTensor> parseScalar(StringRef text, const Parameter &parameter) {
  HostTensor scalar = HostTensor::make(parameter.element, {});
  text = text == "true" ? "1" : text == "false" ? "0" : text;
  double real = 0;
  if (!llvm::to_float(text, real))
    return std::nullopt;
  if (!parameter.isScalar)
    throw InputError(
        formatv("'{0}' is a tensor, so it takes a file and not the number {1}", parameter.name, text));
  int64_t integer = 0;
  if (isReal(parameter.element))
    scalar.setReal(0, real);
  else if (text.getAsInteger(10, integer) || !scalar.setInteger(0, integer))
    throw InputError(
        formatv("'{0}' is an {1}, which cannot hold {2}", parameter.name, nameOf(parameter.element), text));
  return scalar;
}

/// The tensor that a file holds for a parameter: that of the key, else that of its name, else the only one.
static const StoredTensor &choose(ArrayRef<StoredTensor> stored, StringRef key, StringRef parameter) {
  auto names = llvm::map_to_vector(stored, [](const StoredTensor &tensor) { return StringRef(tensor.name); });
  if (key.empty() && stored.size() == 1)
    return stored.front();
  StringRef wanted = key.empty() ? parameter : key;
  try {
    requireOneOf(wanted, names, "tensor named");
  } catch (const InputError &error) {
    throw InputError(error.what() + std::string(key.empty() ? " (FILE:KEY picks one by another name)" : ""));
  }
  return stored[llvm::find(names, wanted) - names.begin()];
}

Tensors readInputs(const Options &options, ArrayRef<Parameter> parameters) {
  auto names = llvm::map_to_vector(parameters, [](const Parameter &parameter) { return parameter.name; });
  Tensors inputs;
  // A named input takes precedence over a file's tensor of the same name.
  std::vector<Named> ordered = options.inputs;
  llvm::stable_sort(ordered, [](const Named &a, const Named &b) { return a.name.empty() < b.name.empty(); });
  for (const auto &[name, value] : ordered) {
    const Parameter *named = nullptr;
    if (!name.empty()) {
      requireOneOf(name, names, "parameter");
      if (inputs.contains(name))
        throw InputError("input '" + name + "' is given twice");
      named = &parameters[llvm::find(names, name) - names.begin()];
      if (std::optional<HostTensor> scalar = parseScalar(value, *named)) {
        inputs[name] = *scalar;
        continue;
      }
    }
    StringRef path = value, key;
    if (size_t at = path.find(".safetensors:");
        named && at != StringRef::npos && !llvm::sys::fs::exists(path))
      std::tie(path, key) = std::pair(path.take_front(at + 12), path.drop_front(at + 13));
    std::string what = named ? "input '" + name + "'" : "the inputs";
    std::unique_ptr<llvm::MemoryBuffer> file = readFile(path, what);
    try {
      std::vector<StoredTensor> stored = readTensors(file->getBuffer());
      auto take = [&](const StoredTensor &tensor, const Parameter &parameter) {
        requireMemory(static_cast<double>(tensor.data.size()) / std::max<int64_t>(tensor.width, 1) *
                          bytesOf(parameter.element),
                      "it");
        inputs.try_emplace(parameter.name.str(), tensor.convertTo(parameter.element));
      };
      if (named) {
        take(choose(stored, key, name), *named);
        continue;
      }
      llvm::erase_if(stored,
                     [&](const StoredTensor &tensor) { return !llvm::is_contained(names, tensor.name); });
      if (stored.empty())
        throw InputError("no tensor in it is named like a parameter; write --input NAME=FILE");
      for (const StoredTensor &tensor : stored)
        take(tensor, parameters[llvm::find(names, tensor.name) - names.begin()]);
    } catch (const InputError &error) {
      throw InputError(formatv("cannot read {0} from '{1}': {2}", what, path, error.what()));
    }
  }
  return inputs;
}

SizeMap merged(SizeMap first, const SizeMap &second) {
  for (const auto &[name, value] : second)
    first[name] = value;
  return first;
}

Shape shapeOf(Expr tensor, DictionaryAttr sizes) {
  Shape shape;
  for (Expr extent : tensor.shape())
    shape.push_back(std::max<int64_t>(0, evaluateSizes(extent, sizes).value_or(0)));
  return shape;
}

static std::string declarationOf(Expr tensor) {
  if (tensor.shape().empty())
    return "a scalar";
  return "[" + llvm::join(llvm::map_to_vector(tensor.shape(), [](Expr e) { return toString(e); }), ", ") +
         "]";
}

static SmallVector<StringRef> namesOf(DictionaryAttr sizes) {
  return llvm::map_to_vector(sizes, [](NamedAttribute size) { return size.getName().getValue(); });
}

SpecSizes bindSpecSizes(const Source &source, const Options &options, const Tensors &given) {
  SpecOp spec = source.spec();
  auto isDynamic = [&](StringRef name) { return spec.getDynamicSizes().contains(name); };
  SmallVector<StringRef> all = namesOf(spec.getStaticSizes());
  all.append(namesOf(spec.getDynamicSizes()));

  // The sizes that are fixed for this run, and what fixed each.
  SizeMap fixed;
  llvm::StringMap<std::string> origins;
  for (const auto &[name, value] : options.sizes) {
    requireOneOf(name, all, "size");
    if (!isDynamic(name))
      std::tie(fixed[name], origins[name]) = std::pair(value, "--size");
  }
  for (const auto &[name, value] : options.runSizes) {
    requireOneOf(name, all, "size");
    if (!isDynamic(name))
      throw InputError("size '" + name + "' is static, so it is compiled in; set it with --size");
    std::tie(fixed[name], origins[name]) = std::pair(value, "--run-size");
  }

  SmallVector<Expr> tensors = exprsOf(spec.getParameters());
  llvm::erase_if(tensors, [&](Expr tensor) { return !given.contains(tensor.label().str()); });
  auto refuse = [&](Expr tensor, const std::string &why) {
    source.fail(
        formatv("input '{0}' has the shape {1}, but {2}", tensor.label(),
                toString(given.at(tensor.label().str()).shape), why),
        formatv("'{0}' is declared {1}; give an array of that shape", tensor.label(), declarationOf(tensor)));
  };
  for (Expr tensor : tensors) {
    const Shape &shape = given.at(tensor.label().str()).shape;
    if (shape.size() != tensor.shape().size())
      refuse(tensor, formatv("its parameter has {0} dimensions", tensor.shape().size()));
    for (auto [extent, actual] : llvm::zip(tensor.shape(), shape)) {
      if (!extent.is(Kind::Size))
        continue;
      StringRef name = extent.label();
      int64_t value = fixed.try_emplace(name.str(), actual).first->second;
      StringRef origin = origins.try_emplace(name, "'" + tensor.label().str() + "'").first->second;
      if (value != actual)
        refuse(tensor, formatv("{0} makes {1} = {2}, and here it is {3}", origin, name, value, actual));
    }
  }

  DictionaryAttr resolved = valueOf(resolveSizes(spec, merged(options.sizes, fixed)));
  for (Expr tensor : tensors)
    if (Shape wanted = shapeOf(tensor, resolved); wanted != given.at(tensor.label().str()).shape)
      refuse(tensor, "the sizes call for " + toString(wanted) +
                         (wanted.empty() ? "" : " (--size sets one that no input has as a dimension)"));

  SpecSizes sizes;
  for (NamedAttribute size : resolved) {
    std::string name = size.getName().str();
    (isDynamic(name) ? sizes.run : sizes.statics)[name] = cast<IntegerAttr>(size.getValue()).getInt();
    if (!isDynamic(name))
      continue;
    auto flag = options.sizes.find(name);
    sizes.typical[name] =
        flag != options.sizes.end() ? flag->second : spec.getDynamicSizes().getAs<IntegerAttr>(name).getInt();
    if (!fixed.contains(name))
      sizes.free.push_back(name);
  }
  return sizes;
}

reference::Inputs toArrays(const Tensors &inputs) {
  reference::Inputs arrays;
  for (const auto &[name, tensor] : inputs)
    arrays[name] = tensor.toArray();
  return arrays;
}

void generateInputs(SpecOp spec, DictionaryAttr sizes, uint64_t seed, Tensors &inputs) {
  if (inputs.size() == spec.getParameters().size())
    return;
  double bytes = 0;
  for (Expr tensor : exprsOf(spec.getParameters())) {
    double elements = 1;
    for (int64_t extent : shapeOf(tensor, sizes))
      elements *= extent;
    bytes += elements * (sizeof(double) + bytesOf(tensor.element()));
  }
  requireMemory(bytes, "generating the inputs");
  for (const auto &[name, array] : valueOf(reference::generateInputs(spec, sizes, seed, toArrays(inputs))))
    if (!inputs.contains(name))
      inputs[name] = HostTensor::from(array);
}

} // namespace nautilus::run
