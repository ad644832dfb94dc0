// The builder writes the spec's text, so that the parser is the one judge of what is valid.
#include "nautilus-c/builder.h"

#include "../Runtime/Status.h"

#include "llvm/ADT/StringExtras.h"

#include <atomic>
#include <charconv>

using llvm::StringRef;
using namespace nautilus;
using namespace nautilus::capi;

struct NautilusBuilder {
  enum class Sort : uint8_t { Expression, Index, Tensor };
  struct Value {
    Sort sort;
    std::string text, bound;
  };

  /// Values share their operands and text does not, so a short series of calls could ask for any amount.
  static constexpr size_t kMostBytes = 256 << 20;

  NautilusValue add(Value value) {
    if ((bytes += value.text.size()) > kMostBytes)
      throw InputError("the expressions would take over 256 MiB as text; define the parts that they share");
    values.push_back(std::move(value));
    return {serial << 32 | (values.size() - 1)};
  }

  NautilusValue expression(std::string text) { return add({Sort::Expression, std::move(text)}); }

  const Value &find(NautilusValue value, Sort sort) const {
    const uint32_t position = value.id;
    if (value.id >> 32 != serial || position >= values.size())
      throw InputError("a value is not of this builder");
    const Value &found = values[position];
    if (found.sort != sort && (found.sort != Sort::Index || sort != Sort::Expression))
      throw InputError("'" + found.text.substr(0, 60) + "' is " +
                       (sort == Sort::Expression ? "a tensor; read it"
                        : sort == Sort::Index    ? "no index"
                                                 : "no tensor"));
    return found;
  }

  std::vector<std::string> texts(const NautilusValue *list, size_t count, Sort sort,
                                 bool withBounds = false) const {
    std::vector<std::string> result;
    for (size_t i = 0; i < count; ++i) {
      const Value &value = find((&given(list, "a list of values"))[i], sort);
      result.push_back(withBounds ? value.text + " < " + value.bound : value.text);
    }
    return result;
  }

  static inline std::atomic<uint32_t> builders;
  const uint64_t serial = ++builders;
  std::string name, lines;
  std::vector<std::string> parameters, staticSizes, dynamicSizes;
  std::vector<Value> values;
  size_t bytes = 0;
  std::exception_ptr mistake;
};

using Sort = NautilusBuilder::Sort;

template <typename Body>
static NautilusValue build(NautilusBuilder *builder, Body body) noexcept {
  try {
    if (builder && !builder->mistake)
      return body();
  } catch (...) {
    builder->mistake = std::current_exception();
  }
  return {};
}

static std::string word(const char *text) {
  StringRef name = &given(text, "a name");
  if (name.empty() || llvm::isDigit(name[0]) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    throw InputError("'" + name.str() + "' is no name; use ASCII letters, digits and '_'");
  return name.str();
}

static std::string bracketed(const std::vector<std::string> &items) {
  return items.empty() ? "" : "[" + llvm::join(items, ", ") + "]";
}

NautilusStatus nautilusBuilderCreate(const char *name, NautilusBuilder **builder) {
  return create(builder, [&] { return new NautilusBuilder{.name = word(name)}; });
}

void nautilusBuilderRelease(NautilusBuilder *builder) { delete builder; }

NautilusValue nautilusBuildStaticSize(NautilusBuilder *builder, const char *name, int64_t value) {
  return build(builder, [&] {
    builder->staticSizes.push_back(word(name) + " = " + std::to_string(value));
    return builder->expression(name);
  });
}

NautilusValue nautilusBuildDynamicSize(NautilusBuilder *builder, const char *name, int64_t typical) {
  return build(builder, [&] {
    builder->dynamicSizes.push_back(word(name) + " = " + std::to_string(typical));
    return builder->expression(name);
  });
}

NautilusValue nautilusBuildParameter(NautilusBuilder *builder, const char *name, const char *type,
                                     const NautilusValue *shape, size_t ndim) {
  return build(builder, [&] {
    builder->parameters.push_back(word(name) + ": " + word(type) +
                                  bracketed(builder->texts(shape, ndim, Sort::Expression)));
    return builder->add({Sort::Tensor, name});
  });
}

NautilusValue nautilusBuildIndex(NautilusBuilder *builder, const char *name, NautilusValue bound) {
  return build(builder, [&] {
    return builder->add({Sort::Index, word(name), builder->find(bound, Sort::Expression).text});
  });
}

NautilusValue nautilusBuildInteger(NautilusBuilder *builder, int64_t value) {
  return build(builder, [&] {
    std::string digits = value == INT64_MIN ? std::to_string(value + 1) + " - 1" : std::to_string(value);
    return builder->expression(value < 0 ? "(" + digits + ")" : digits);
  });
}

NautilusValue nautilusBuildReal(NautilusBuilder *builder, double value) {
  return build(builder, [&] {
    char digits[32];
    char *end = std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr;
    return builder->expression("(" + std::string(digits, end) + ")");
  });
}

NautilusValue nautilusBuildRead(NautilusBuilder *builder, NautilusValue tensor,
                                const NautilusValue *subscripts, size_t count) {
  return build(builder, [&] {
    return builder->expression(builder->find(tensor, Sort::Tensor).text +
                               bracketed(builder->texts(subscripts, count, Sort::Expression)));
  });
}

NautilusValue nautilusBuildApply(NautilusBuilder *builder, const char *function,
                                 const NautilusValue *operands, size_t count) {
  return build(builder, [&] {
    const std::string name = &given(function, "function");
    const std::vector<std::string> texts = builder->texts(operands, count, Sort::Expression);
    if (count == 1 && (name == "-" || name == "not"))
      return builder->expression("(" + name + " " + texts[0] + ")");
    if (!llvm::is_contained(
            {"+", "-", "*", "/", "**", "floordiv", "mod", "<", "<=", ">", ">=", "==", "and", "or"}, name))
      return builder->expression(word(function) + "(" + llvm::join(texts, ", ") + ")");
    if (count != 2)
      throw InputError("'" + name + "' takes 2 operands, and was given " + std::to_string(count));
    return builder->expression("(" + texts[0] + " " + name + " " + texts[1] + ")");
  });
}

NautilusValue nautilusBuildReduce(NautilusBuilder *builder, const char *reduction,
                                  const NautilusValue *indices, size_t count, NautilusValue body) {
  return build(builder, [&] {
    const std::string name = word(reduction);
    const bool binds = name != "cumsum" && name != "softmax";
    return builder->expression(name + "[" +
                               llvm::join(builder->texts(indices, count, Sort::Index, binds), ", ") + "](" +
                               builder->find(body, Sort::Expression).text + ")");
  });
}

NautilusValue nautilusBuildDefine(NautilusBuilder *builder, const char *name, const NautilusValue *indices,
                                  size_t count, NautilusValue value) {
  return build(builder, [&] {
    builder->lines += "  " + word(name) + bracketed(builder->texts(indices, count, Sort::Index, true)) +
                      " = " + builder->find(value, Sort::Expression).text + "\n";
    return builder->add({Sort::Tensor, name});
  });
}

NautilusStatus nautilusBuilderFinish(NautilusBuilder *builder, const NautilusValue *results, size_t count,
                                     NautilusSpec **spec) {
  std::string text;
  NautilusStatus status = create(spec, [&] {
    if (given(builder, "builder").mistake)
      std::rethrow_exception(builder->mistake);
    auto sizes = [](const std::string &kind, const std::vector<std::string> &list) {
      return list.empty() ? "" : " " + kind + "(" + llvm::join(list, ", ") + ")";
    };
    text = "nautilus.spec @" + builder->name + "(" + llvm::join(builder->parameters, ", ") + ")" +
           sizes("static", builder->staticSizes) + sizes("dynamic", builder->dynamicSizes) + " {\n" +
           builder->lines + "  return " + llvm::join(builder->texts(results, count, Sort::Tensor), ", ") +
           "\n}\n";
    return nullptr;
  });
  return status ? status : nautilusSpecParse(text.data(), text.size(), "<builder>", nullptr, spec);
}
