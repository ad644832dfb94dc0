#include "nautilus/Dialect/Schedule/Attrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "nautilus/Dialect/Schedule/Attrs.dialect-defs.inc"
#define GET_ATTRDEF_CLASSES
#include "nautilus/Dialect/Schedule/Attrs.attrdef-defs.inc"

using namespace mlir;

namespace nautilus {

void ScheduleDialect::initialize() { addAttributes<FusionAttr, TilingAttr, RolesAttr, ScheduleAttr>(); }

template <typename Decision>
static Decision find(ArrayAttr list, StringRef kernel) {
  for (Attribute entry : list ? list.getValue() : ArrayRef<Attribute>())
    if (auto decision = dyn_cast<Decision>(entry); decision && decision.getKernel() == kernel)
      return decision;
  return {};
}

template <typename Decision>
static ArrayAttr replaceOrAppend(ArrayAttr list, Decision decision) {
  SmallVector<Attribute> entries(list ? list.getValue() : ArrayRef<Attribute>());
  if (auto old = find<Decision>(list, decision.getKernel()))
    *llvm::find(entries, old) = decision;
  else
    entries.push_back(decision);
  return ArrayAttr::get(decision.getContext(), entries);
}

ScheduleAttr scheduleOf(ProgramOp program) {
  if (auto schedule = dyn_cast_or_null<ScheduleAttr>(program.getScheduleAttr()))
    return schedule;
  return ScheduleAttr::get(program.getContext(), kScheduleVersion, {}, {}, {});
}

TilingAttr tilingOf(ProgramOp program, StringRef kernel) {
  return find<TilingAttr>(scheduleOf(program).getTilings(), kernel);
}

RolesAttr rolesOf(ProgramOp program, StringRef kernel) {
  return find<RolesAttr>(scheduleOf(program).getRoles(), kernel);
}

static void setSchedule(ProgramOp program, FusionAttr fusion, ArrayAttr tilings, ArrayAttr roles) {
  program.setScheduleAttr(ScheduleAttr::get(program.getContext(), kScheduleVersion, fusion, tilings, roles));
}

void decide(ProgramOp program, FusionAttr fusion) {
  ScheduleAttr old = scheduleOf(program);
  setSchedule(program, fusion, old.getTilings(), old.getRoles());
}

void decide(ProgramOp program, TilingAttr tiling) {
  ScheduleAttr old = scheduleOf(program);
  setSchedule(program, old.getFusion(), replaceOrAppend(old.getTilings(), tiling), old.getRoles());
}

void decide(ProgramOp program, RolesAttr roles) {
  ScheduleAttr old = scheduleOf(program);
  setSchedule(program, old.getFusion(), old.getTilings(), replaceOrAppend(old.getRoles(), roles));
}

} // namespace nautilus
