#include "Session.h"

using namespace mlir;
using namespace nautilus;
using namespace nautilus::capi;

static std::vector<Signature::Tensor> outlinesOf(ArrayAttr tensors) {
  std::vector<Signature::Tensor> outlines;
  for (Expr tensor : exprsOf(tensors)) {
    outlines.push_back({tensor.label().str(), tensor.element()});
    for (Expr extent : tensor.shape()) {
      std::optional<int64_t> value = evaluateSizes(extent, {});
      outlines.back().shape.push_back(value ? std::max<int64_t>(*value, 0) : -1);
    }
  }
  return outlines;
}

NautilusStatus nautilusSpecParse(const char *text, size_t length, const char *fileName, const char *entry,
                                 NautilusSpec **spec) {
  return create(spec, [&] {
    auto made = std::make_unique<NautilusSpec>();
    made->source = {{&given(text, "text"), length}, fileName ? fileName : "<spec>", entry ? entry : ""};
    Session::run(made->source, [&](Session &session) {
      SpecOp op = session.spec;
      llvm::raw_string_ostream out(made->printed);
      op->print(out, OpPrintingFlags().useLocalScope().assumeVerified());
      std::vector<DynamicSize> sizes;
      for (NamedAttribute size : op.getDynamicSizes())
        sizes.push_back({size.getName().str(), cast<IntegerAttr>(size.getValue()).getInt()});
      made->signature = std::make_unique<Signature>(op.getSymName().str(), outlinesOf(op.getParameters()),
                                                    outlinesOf(op.getOutputs()), sizes);
    });
    return made.release();
  });
}

void nautilusSpecRelease(NautilusSpec *spec) { delete spec; }

const NautilusSignature *nautilusSpecSignature(const NautilusSpec *spec) {
  return spec ? spec->signature->get() : nullptr;
}

const char *nautilusSpecText(const NautilusSpec *spec) { return spec ? spec->printed.c_str() : nullptr; }
