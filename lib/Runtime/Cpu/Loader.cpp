// A linker for the one kind of object that the compiler writes: position-independent code and constants, with
// no writable data, that call nothing but a few routines of the C library.
#include "nautilus/Device/HostFeatures.h"
#include "nautilus/Runtime/Cpu.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <elf.h>
#include <optional>
#include <sys/mman.h>

#if defined(__x86_64__)
extern "C" float __extendhfsf2(_Float16);
extern "C" _Float16 __truncsfhf2(float);
#endif

namespace nautilus {
namespace {

constexpr uint64_t kLargestImage = uint64_t{1} << 27; // as far as an AArch64 call reaches
constexpr uint64_t kStubBytes = 16, kPageBytes = 4096;

template <typename Signature>
uint64_t addressOf(Signature *function) {
  return reinterpret_cast<uint64_t>(function);
}

/// LLVM calls these for long copies, and for instructions that old processors lack. 0 for any other name.
uint64_t libraryRoutine(std::string_view name) {
  const std::pair<std::string_view, uint64_t> routines[] = {
      {"memcpy", addressOf(memcpy)},
      {"memmove", addressOf(memmove)},
      {"memset", addressOf(memset)},
      {"fmaf", addressOf(fmaf)},
      {"floorf", addressOf(floorf)},
      {"ceilf", addressOf(ceilf)},
      {"roundevenf", addressOf(nearbyintf)},
      {"fma", addressOf<double(double, double, double)>(fma)},
      {"floor", addressOf<double(double)>(floor)},
      {"ceil", addressOf<double(double)>(ceil)},
      {"roundeven", addressOf<double(double)>(nearbyint)},
#if defined(__x86_64__)
      {"__extendhfsf2", addressOf(__extendhfsf2)},
      {"__truncsfhf2", addressOf(__truncsfhf2)},
#endif
  };
  for (auto [known, address] : routines)
    if (known == name)
      return address;
  return 0;
}

template <typename T>
void put(char *place, T value) {
  std::memcpy(place, &value, sizeof value);
}

#if defined(__x86_64__)
constexpr int kMachine = EM_X86_64;

void writeStub(char *place, uint64_t target) {
  put<uint64_t>(place, 0x0000'0000'0002'25ff); // jmp [rip + 2]
  put(place + 8, target);
}

bool relocate(uint32_t type, char *place, uint64_t target) {
  if (type != R_X86_64_PC32 && type != R_X86_64_PLT32)
    return false;
  put(place, static_cast<uint32_t>(target - reinterpret_cast<uint64_t>(place)));
  return true;
}
#elif defined(__aarch64__)
constexpr int kMachine = EM_AARCH64;

void writeStub(char *place, uint64_t target) {
  put<uint64_t>(place, 0xd61f0200'58000050); // ldr x16, .+8; br x16
  put(place + 8, target);
}

bool relocate(uint32_t type, char *place, uint64_t target) {
  uint64_t here = reinterpret_cast<uint64_t>(place), pages = (target >> 12) - (here >> 12);
  auto insert = [&](uint64_t field) {
    uint32_t word = 0;
    std::memcpy(&word, place, sizeof word);
    put(place, static_cast<uint32_t>(word | field));
    return true;
  };
  auto inPage = [&](int scale) { return insert((target & 0xfff) >> scale << 10); };
  switch (type) {
  case R_AARCH64_PREL32:
    put(place, static_cast<uint32_t>(target - here));
    return true;
  case R_AARCH64_CALL26:
  case R_AARCH64_JUMP26:
    return insert((target - here) >> 2 & 0x3ffffff);
  case R_AARCH64_ADR_PREL_PG_HI21:
    return insert((pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5);
  case R_AARCH64_ADD_ABS_LO12_NC:
  case R_AARCH64_LDST8_ABS_LO12_NC:
    return inPage(0);
  case R_AARCH64_LDST16_ABS_LO12_NC:
    return inPage(1);
  case R_AARCH64_LDST32_ABS_LO12_NC:
    return inPage(2);
  case R_AARCH64_LDST64_ABS_LO12_NC:
    return inPage(3);
  case R_AARCH64_LDST128_ABS_LO12_NC:
    return inPage(4);
  default:
    return false;
  }
}
#else
#error "Nautilus runs on x86-64 and AArch64"
#endif

/// Every offset and count in the object is checked before use.
class Linker {
public:
  explicit Linker(std::string_view object) : object(object) {}

  /// Reads the tables and places the sections.
  bool plan() {
    Elf64_Ehdr header{};
    if (object.size() < sizeof header || !object.starts_with(ELFMAG))
      return false;
    std::memcpy(&header, object.data(), sizeof header);
    if (header.e_machine != kMachine)
      return refuse("the code is for another kind of processor; compile the spec on this machine");
    if (header.e_type != ET_REL || !read(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), sections))
      return false;
    for (const Elf64_Shdr &section : sections) {
      places.emplace_back();
      if (!holds(section.sh_offset, section.sh_size))
        return false;
      if (section.sh_type == SHT_SYMTAB && !readSymbols(section))
        return false;
      if (section.sh_type != SHT_PROGBITS || !(section.sh_flags & SHF_ALLOC))
        continue;
      if (section.sh_flags & SHF_WRITE || section.sh_addralign > kPageBytes)
        return false;
      uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
      places.back() = (bytes + alignment - 1) / alignment * alignment;
      bytes = *places.back() + section.sh_size;
    }
    stubs = (bytes + kStubBytes) / kStubBytes * kStubBytes;
    bytes = stubs + symbols.size() * kStubBytes;
    return bytes <= kLargestImage;
  }

  bool link(char *image, std::map<std::string, CpuKernel, std::less<>> &kernels) {
    for (size_t i = 0; i < sections.size(); ++i)
      if (places[i])
        std::memcpy(image + *places[i], object.data() + sections[i].sh_offset, sections[i].sh_size);
    std::vector<char *> addresses(symbols.size());
    for (size_t i = 1; i < symbols.size(); ++i) {
      const Elf64_Sym &symbol = symbols[i];
      if (symbol.st_name >= names.size())
        return false;
      std::string_view name = names.substr(symbol.st_name, names.find('\0', symbol.st_name) - symbol.st_name);
      if (symbol.st_shndx == SHN_UNDEF) {
        uint64_t routine = libraryRoutine(name);
        if (!routine)
          return refuse("the code calls '" + std::string(name) + "', which the runtime does not have");
        addresses[i] = image + stubs + i * kStubBytes;
        writeStub(addresses[i], routine);
      } else if (isPlaced(symbol.st_shndx) && symbol.st_value < sections[symbol.st_shndx].sh_size) {
        addresses[i] = image + *places[symbol.st_shndx] + symbol.st_value;
        if (symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
          kernels.emplace(name, reinterpret_cast<CpuKernel>(addresses[i]));
      }
    }
    return std::ranges::all_of(sections, [&](const Elf64_Shdr &section) {
      return section.sh_type != SHT_RELA || !isPlaced(section.sh_info) || apply(section, image, addresses);
    });
  }

  uint64_t bytes = 0;
  std::string problem = "the code is damaged; compile the spec again";

private:
  bool refuse(std::string why) {
    problem = std::move(why);
    return false;
  }

  bool holds(uint64_t offset, uint64_t size) const {
    return offset <= object.size() && size <= object.size() - offset;
  }
  bool isPlaced(size_t section) const { return section < places.size() && places[section]; }

  template <typename T>
  bool read(uint64_t offset, uint64_t size, std::vector<T> &table) const {
    if (!holds(offset, size))
      return false;
    table.resize(size / sizeof(T));
    std::copy_n(object.data() + offset, table.size() * sizeof(T), reinterpret_cast<char *>(table.data()));
    return true;
  }

  bool readSymbols(const Elf64_Shdr &section) {
    if (section.sh_link >= sections.size())
      return false;
    const Elf64_Shdr &strings = sections[section.sh_link];
    if (!holds(strings.sh_offset, strings.sh_size))
      return false;
    names = object.substr(strings.sh_offset, strings.sh_size);
    return read(section.sh_offset, section.sh_size, symbols);
  }

  bool apply(const Elf64_Shdr &section, char *image, const std::vector<char *> &addresses) const {
    std::vector<Elf64_Rela> relocations;
    uint64_t size = sections[section.sh_info].sh_size;
    return read(section.sh_offset, section.sh_size, relocations) &&
           std::ranges::all_of(relocations, [&](const Elf64_Rela &entry) {
             size_t symbol = ELF64_R_SYM(entry.r_info);
             return symbol < addresses.size() && addresses[symbol] && size >= 4 &&
                    entry.r_offset <= size - 4 &&
                    relocate(ELF64_R_TYPE(entry.r_info), image + *places[section.sh_info] + entry.r_offset,
                             reinterpret_cast<uint64_t>(addresses[symbol]) + entry.r_addend);
           });
  }

  std::string_view object, names;
  std::vector<Elf64_Shdr> sections;
  std::vector<std::optional<uint64_t>> places; // of each section in the image
  std::vector<Elf64_Sym> symbols;
  uint64_t stubs = 0;
};

/// The first of "+avx2,+fma" that the host lacks.
std::optional<std::string_view> missingFeature(std::string_view features) {
  while (!features.empty()) {
    std::string_view feature = features.substr(0, features.find(','));
    features.remove_prefix(std::min(features.size(), feature.size() + 1));
    if (feature.starts_with('+') && !std::ranges::count(hostFeatures(), feature.substr(1)))
      return feature.substr(1);
  }
  return std::nullopt;
}

} // namespace

std::unique_ptr<CpuCode> CpuCode::load(std::string_view object, std::string_view features,
                                       std::string &error) {
  auto fail = [&](std::string why) {
    error = std::move(why);
    return nullptr;
  };
  if (std::optional<std::string_view> feature = missingFeature(features))
    return fail("the code needs " + std::string(*feature) +
                ", which this processor lacks; compile the spec for the target 'cpu' on this machine");
  Linker linker(object);
  if (!linker.plan())
    return fail(linker.problem);
  void *memory = mmap(nullptr, linker.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return fail("there is no memory for the code");
  std::unique_ptr<CpuCode> code(new CpuCode);
  code->memory = memory;
  code->bytes = linker.bytes;
  char *image = static_cast<char *>(memory);
  if (!linker.link(image, code->kernels))
    return fail(linker.problem);
  if (mprotect(memory, linker.bytes, PROT_READ | PROT_EXEC))
    return fail(std::string("the system does not let this process run generated code: ") +
                std::strerror(errno));
  __builtin___clear_cache(image, image + linker.bytes);
  return code;
}

CpuCode::~CpuCode() { munmap(memory, bytes); }

CpuKernel CpuCode::find(std::string_view name) const {
  auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : found->second;
}

} // namespace nautilus
