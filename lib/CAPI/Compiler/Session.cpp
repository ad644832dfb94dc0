#include "Session.h"

#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Import/Import.h"

#include "llvm/ADT/StringExtras.h"

#include <pthread.h>

using namespace mlir;

namespace nautilus::capi {

/// LLVM's own threads abort if they cannot start.
static void onDeepStack(function_ref<void()> body) {
  std::pair<function_ref<void()>, std::exception_ptr> work(body, nullptr);
  auto start = [](void *data) -> void * {
    auto &[body, thrown] = *static_cast<decltype(work) *>(data);
    try {
      body();
    } catch (...) {
      thrown = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kCompilerStackBytes);
  pthread_t thread;
  const int status = pthread_create(&thread, &attributes, start, &work);
  pthread_attr_destroy(&attributes);
  if (status)
    throw std::bad_alloc();
  pthread_join(thread, nullptr);
  if (work.second)
    std::rethrow_exception(work.second);
}

void Session::run(const Source &source, function_ref<void(Session &)> body) {
  onDeepStack([&] {
    Session session(source);
    body(session);
  });
}

Session::Session(const Source &source) {
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) { record(diagnostic); });
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source.text, source.fileName), {});
  if (!(specs = readSpecs(source.text, source.fileName, &context)))
    fail();
  auto all = llvm::to_vector(specs->getOps<SpecOp>());
  auto names = llvm::map_to_vector(all, [](SpecOp each) { return each.getSymName(); });
  const size_t chosen =
      source.entry.empty() && all.size() == 1 ? 0 : llvm::find(names, source.entry) - names.begin();
  if (chosen == all.size())
    throw InputError(
        (source.entry.empty() ? "the text holds several specs" : "no spec is named '" + source.entry + "'") +
        "; choose an entry from " + llvm::join(names, ", "));
  spec = all[chosen];
}

void Session::record(Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() == DiagnosticSeverity::Remark) {
    explanation += diagnostic.str() + "\n";
    for (Diagnostic &note : diagnostic.getNotes())
      explanation += "  " + note.str() + "\n";
    return;
  }
  const bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
  llvm::raw_string_ostream out(isError ? errors : warnings);
  auto print = [&](Diagnostic &part, llvm::SourceMgr::DiagKind kind) {
    auto place = part.getLocation()->findInstanceOf<FileLineColLoc>();
    SMLoc at =
        place ? sources.FindLocForLineAndColumn(sources.getMainFileID(), place.getLine(), place.getColumn())
              : SMLoc();
    if (at.isValid() && isError)
      return sources.PrintMessage(out, at, kind, part.str(), {}, {}, /*ShowColors=*/false);
    if (place)
      out << place.getFilename().getValue() << ":" << place.getLine() << ":" << place.getColumn() << ": ";
    out << part << "\n";
  };
  print(diagnostic, isError ? llvm::SourceMgr::DK_Error : llvm::SourceMgr::DK_Warning);
  if (isError)
    for (Diagnostic &note : diagnostic.getNotes())
      print(note, llvm::SourceMgr::DK_Note);
}

void Session::fail() const { throw SpecError(StringRef(errors).rtrim().str()); }

} // namespace nautilus::capi
