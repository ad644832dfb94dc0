#include "Machine/Cache.h"

namespace nautilus::emulator {

unsigned Cache::touch(uint64_t sector, uint32_t &hint, bool writes) {
  const bool hit = hint < lines.size() && lines[hint].sector == sector;
  const bool full = lines.size() > capacity;
  if (hit || full) {
    if (!hit)
      hint = lines[0].newer;
    const Line &line = lines[hint];
    lines[line.newer].older = line.older;
    lines[line.older].newer = line.newer;
  } else {
    hint = lines.size();
    lines.emplace_back();
  }
  const bool wasDirty = hit && lines[hint].dirty;
  lines[hint] = {sector, wasDirty || writes, 0, lines[0].older};
  lines[lines[0].older].newer = hint;
  lines[0].older = hint;
  return (writes ? !wasDirty : !hit) ? sectorBytes : 0;
}

} // namespace nautilus::emulator
