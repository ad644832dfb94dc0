#include "nautilus/Module/ModuleFile.h"

#include "nautilus/Module/Error.h"

#include <concepts>
#include <type_traits>

namespace nautilus {

static constexpr std::string_view kMagic = "NAUTILUS";

static uint64_t hashOf(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

/// The format: each record's fields in this order, for reading and for writing.
template <typename Archive, typename Record>
static void forFields(Archive &archive, Record &r) {
  using Type = std::remove_const_t<Record>;
  if constexpr (std::same_as<Type, SizeExpr::Token>)
    archive(r.op, r.value);
  else if constexpr (std::same_as<Type, SizeExpr>)
    archive(r.tokens);
  else if constexpr (std::same_as<Type, Buffer>)
    archive(r.name, r.element, r.shape);
  else if constexpr (std::same_as<Type, Argument>)
    archive(r.kind, r.buffer, r.dimension, r.value, r.box, r.swizzleBytes);
  else if constexpr (std::same_as<Type, Launch>)
    archive(r.kernel, r.tasks, r.arguments, r.threads, r.scratchBytes, r.persistent, r.registers,
            r.spillBytes, r.steps);
  else if constexpr (std::same_as<Type, Requirement>)
    archive(r.buffer, r.contiguousRows, r.alignmentBytes);
  else if constexpr (std::same_as<Type, Temporary>)
    archive(r.buffer, r.slot);
  else if constexpr (std::same_as<Type, Variant>)
    archive(r.guarded, r.requirements, r.temporaries, r.launches, r.assembly, r.binary);
  else if constexpr (std::same_as<Type, DynamicSize>)
    archive(r.name, r.typical);
  else
    archive(r.name, r.target, r.features, r.sizes, r.inputs, r.results, r.variants);
}

namespace {

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept List = requires(T list) { list.begin(); };

/// Numbers are little-endian, in their own width. A string or a list starts with its u64 length.
struct Writer {
  std::string bytes;

  void operator()(const auto &...values) { (put(values), ...); }

  template <typename T>
  void put(const T &value) {
    if constexpr (Number<T>) {
      for (size_t i = 0; i < sizeof(T); ++i)
        bytes.push_back(static_cast<char>(static_cast<uint64_t>(value) >> 8 * i));
    } else if constexpr (List<T>) {
      put(uint64_t{value.size()});
      for (const auto &item : value)
        put(item);
    } else {
      forFields(*this, value);
    }
  }
};

struct Reader {
  std::string_view rest;

  void operator()(auto &...values) { (get(values), ...); }

  std::string_view take(uint64_t count) {
    if (count > rest.size())
      throw InputError("the module is cut short");
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  template <typename T>
  void get(T &value) {
    uint64_t number = 0;
    if constexpr (Number<T>) {
      std::string_view bytes = take(sizeof(T));
      for (size_t i = 0; i < sizeof(T); ++i)
        number |= uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
      value = static_cast<T>(number);
    } else if constexpr (std::same_as<T, std::string>) {
      get(number);
      value = take(number);
    } else if constexpr (List<T>) {
      // Grows as items arrive, so that a false length allocates nothing.
      value.clear();
      for (get(number); number > 0; --number)
        get(value.emplace_back());
    } else {
      forFields(*this, value);
    }
  }
};

} // namespace

bool isModuleFile(std::string_view bytes) { return bytes.starts_with(kMagic); }

std::string writeModule(const Module &module) {
  Writer payload, header{std::string(kMagic)};
  payload(module);
  header(kModuleVersion, uint64_t{payload.bytes.size()}, hashOf(payload.bytes));
  return header.bytes + payload.bytes;
}

Module readModule(std::string_view bytes) {
  if (!isModuleFile(bytes))
    throw InputError("this is no module; `--emit module` writes one");
  Reader reader{bytes.substr(kMagic.size())};
  uint32_t version = 0;
  reader(version);
  if (version != kModuleVersion)
    throw InputError("the module has version " + std::to_string(version) +
                     " and this runtime reads version " + std::to_string(kModuleVersion) +
                     "; compile it again");
  uint64_t length = 0, hash = 0;
  reader(length, hash);
  Reader payload{reader.take(length)};
  if (!reader.rest.empty() || hash != hashOf(payload.rest))
    throw InputError("the module is damaged: its checksum does not match; compile it again");
  Module module;
  payload(module);
  if (!payload.rest.empty())
    throw InputError("the module is malformed: bytes follow its last variant");
  validate(module);
  return module;
}

} // namespace nautilus
