// Any bytes are either refused with an InputError, or are tensors that survive being written and read again.
#include "nautilus/Module/Error.h"
#include "nautilus/Tensors/TensorFile.h"

using namespace nautilus;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::vector<HostTensor> tensors;
  try {
    for (const StoredTensor &stored : readTensors({data, size}))
      tensors.push_back(stored.convertTo(static_cast<Element>(size % kElementNames.size())));
  } catch (const InputError &) {
  }
  for (const HostTensor &tensor : tensors) {
    std::string file = writeSafetensors({{"t", &tensor}});
    if (readTensors(file).at(0).convertTo(tensor.element).shape != tensor.shape)
      abort();
  }
  return 0;
}
