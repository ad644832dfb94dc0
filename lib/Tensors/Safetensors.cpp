// The safetensors format: the u64 length of a JSON header, the header, and little-endian, row-major data.
#include "nautilus/Module/Error.h"
#include "nautilus/Tensors/TensorFile.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using llvm::StringRef;
namespace json = llvm::json;

namespace nautilus {

/// In the order of Element.
static constexpr llvm::StringLiteral kTypeNames[] = {"F16",  "BF16", "F32", "F64", "F8_E4M3", "F8_E5M2",
                                                     "BOOL", "I8",   "U8",  "I32", "I64"};
static_assert(std::size(kTypeNames) == kElementNames.size());

static InputError malformed(const llvm::Twine &why) {
  return InputError(("its .safetensors header is malformed: " + why).str());
}

/// The JSON parser recurses, and a header needs three levels.
static void checkNesting(StringRef header) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < header.size(); ++i) {
    char c = header[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else if ((depth += (c == '[' || c == '{') - (c == ']' || c == '}')) > 16)
      throw malformed("it is nested too deeply");
  }
}

static Shape countsOf(const json::Object &entry, StringRef key, StringRef name) {
  const json::Array *list = entry.getArray(key);
  auto isCount = [](const json::Value &value) {
    return value.getAsUINT64().value_or(UINT64_MAX) <= INT64_MAX;
  };
  if (!list || !llvm::all_of(*list, isCount))
    throw malformed("the " + key + " of '" + name + "' is no list of counts");
  Shape counts;
  for (const json::Value &value : *list)
    counts.push_back(*value.getAsUINT64());
  return counts;
}

static StoredTensor readEntry(StringRef name, const json::Object *entry, StringRef data) {
  if (!entry || !entry->getString("dtype"))
    throw malformed("'" + name + "' has no dtype");
  StoredTensor tensor{name.str()};
  tensor.shape = countsOf(*entry, "shape", name);
  Shape range = countsOf(*entry, "data_offsets", name);
  if (range.size() != 2 || range[0] > range[1])
    throw malformed("the data_offsets of '" + name + "' are no range");
  if (static_cast<uint64_t>(range[1]) > data.size())
    throw InputError(
        llvm::formatv("the file is cut short: '{0}' ends at byte {1} of the data, and it has {2}", name,
                      range[1], data.size()));
  tensor.data = data.slice(range[0], range[1]);

  StringRef type = *entry->getString("dtype");
  tensor.isSigned = type.starts_with("I");
  if (const auto *known = llvm::find(kTypeNames, type); known != std::end(kTypeNames)) {
    tensor.element = static_cast<Element>(known - kTypeNames);
    tensor.width = bytesOf(*tensor.element);
  } else if (llvm::is_contained({"I16", "U16", "U32", "U64"}, type)) {
    tensor.width = type == "U64" ? 8 : type == "U32" ? 4 : 2;
  } else {
    tensor.problem = ("its type " + type + " is not supported; save it as F32").str();
    return tensor;
  }
  if (tensor.neededBytes() != tensor.data.size())
    throw malformed("the data_offsets of '" + name + "' do not fit its shape and type");
  return tensor;
}

std::vector<StoredTensor> readSafetensors(std::string_view bytes) {
  StringRef file(bytes);
  if (file.size() < 8 || llvm::support::endian::read64le(file.data()) > file.size() - 8)
    throw InputError("the file is cut short inside its header");
  StringRef header = file.substr(8, llvm::support::endian::read64le(file.data()));
  checkNesting(header);
  llvm::Expected<json::Value> parsed = json::parse(header);
  if (!parsed)
    throw malformed(llvm::toString(parsed.takeError()));
  if (!parsed->getAsObject())
    throw malformed("it is no JSON object");

  std::vector<StoredTensor> tensors;
  for (const auto &[name, entry] : *parsed->getAsObject())
    if (name != "__metadata__")
      tensors.push_back(readEntry(name, entry.getAsObject(), file.substr(8 + header.size())));
  llvm::sort(tensors, [](const StoredTensor &a, const StoredTensor &b) { return a.name < b.name; });
  return tensors;
}

std::string writeSafetensors(const std::map<std::string, const HostTensor *> &tensors) {
  // The widest come first, which leaves each aligned.
  std::vector<std::pair<std::string, const HostTensor *>> ordered(tensors.begin(), tensors.end());
  llvm::stable_sort(ordered,
                    [](auto &a, auto &b) { return bytesOf(a.second->element) > bytesOf(b.second->element); });
  json::Object entries;
  uint64_t end = 0;
  for (const auto &[name, tensor] : ordered) {
    entries[name] = json::Object{{"dtype", kTypeNames[static_cast<size_t>(tensor->element)]},
                                 {"shape", json::Array(tensor->shape)},
                                 {"data_offsets", json::Array{end, end + tensor->bytes.size()}}};
    end += tensor->bytes.size();
  }
  std::string file(8, 0);
  llvm::raw_string_ostream(file) << json::Value(std::move(entries));
  file.resize(llvm::alignTo(file.size(), 8), ' ');
  llvm::support::endian::write64le(file.data(), file.size() - 8);
  file.reserve(file.size() + end);
  for (const auto &entry : ordered)
    file += entry.second->bytes;
  return file;
}

} // namespace nautilus
