#include "nautilus/CostModel/Ranker.h"

#include "nautilus/Module/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <dlfcn.h>
#include <xgboost/c_api.h>

namespace nautilus {
namespace {

struct ShippedModel {
  llvm::StringRef name, bytes;
};
const ShippedModel kShippedModels[] = {
#include "ShippedModels.inc"
    {}};

void *library() {
  static void *const handle = [] {
    void *versioned = dlopen("libxgboost.so.0", RTLD_NOW);
    return versioned ? versioned : dlopen("libxgboost.so", RTLD_NOW);
  }();
  return handle;
}

template <typename Function>
Function *lookUp(const char *name) {
  void *symbol = library() ? dlsym(library(), name) : nullptr;
  if (!symbol)
    throw InputError("the learned cost model needs XGBoost 1.7 or later; install libxgboost");
  return reinterpret_cast<Function *>(symbol);
}

#define XGBOOST(function) lookUp<decltype(function)>(#function)

void check(int status) {
  if (status != 0)
    throw InputError("XGBoost failed: " +
                     llvm::StringRef(XGBOOST(XGBGetLastError)()).split('\n').first.str());
}

std::shared_ptr<void> makeMatrix(llvm::ArrayRef<const Features *> rows, llvm::ArrayRef<double> scores,
                                 size_t hiddenColumns) {
  std::vector<float> values, margins(scores.begin(), scores.end());
  for (const Features *row : rows) {
    llvm::append_range(values, *row);
    std::fill(values.end() - hiddenColumns, values.end(), NAN);
  }
  DMatrixHandle handle = nullptr;
  check(XGBOOST(XGDMatrixCreateFromMat)(values.data(), rows.size(), featureNames().size(), NAN, &handle));
  std::shared_ptr<void> matrix(handle, XGBOOST(XGDMatrixFree));
  check(XGBOOST(XGDMatrixSetFloatInfo)(handle, "base_margin", margins.data(), margins.size()));
  return matrix;
}

std::shared_ptr<void> makeBooster(DMatrixHandle matrix) {
  check(XGBOOST(XGBSetGlobalConfig)(R"({"verbosity": 0})"));
  BoosterHandle handle = nullptr;
  check(XGBOOST(XGBoosterCreate)(&matrix, matrix ? 1 : 0, &handle));
  return {handle, XGBOOST(XGBoosterFree)};
}

/// More would disturb the measurements, and make the trees depend on the machine.
void useOneThread(BoosterHandle booster) { check(XGBOOST(XGBoosterSetParam)(booster, "nthread", "1")); }

std::string attributeOf(BoosterHandle booster, const char *key) {
  const char *value = nullptr;
  int found = 0;
  check(XGBOOST(XGBoosterGetAttr)(booster, key, &value, &found));
  return found ? value : "";
}

} // namespace

double scoreOfSeconds(double seconds) { return -kScoreScale * std::log(std::max(seconds, 1e-12)); }

bool Ranker::isAvailable() { return library(); }

Ranker Ranker::train(llvm::ArrayRef<RankedGroup> groups, Scope scope, llvm::StringRef provenance) {
  // Speeds within one grade count as equal, since the clock cannot tell them apart.
  constexpr double kGrades = 40;
  std::vector<const Features *> rows;
  std::vector<double> scores;
  std::vector<float> labels;
  std::vector<unsigned> sizes;
  for (const RankedGroup &group : groups) {
    if (group.seconds.empty())
      continue;
    double best = *llvm::min_element(group.seconds);
    sizes.push_back(group.seconds.size());
    llvm::append_range(rows, llvm::make_pointer_range(group.features));
    llvm::append_range(scores, group.scores);
    for (double seconds : group.seconds)
      labels.push_back(std::round(kGrades * best / seconds));
  }
  if (rows.empty())
    throw InputError("there are no measured times to learn from");
  const bool general = scope == Scope::General;
  std::shared_ptr<void> matrix = makeMatrix(rows, scores, general ? kOwnFeatures : 0);
  check(XGBOOST(XGDMatrixSetFloatInfo)(matrix.get(), "label", labels.data(), labels.size()));
  check(XGBOOST(XGDMatrixSetUIntInfo)(matrix.get(), "group", sizes.data(), sizes.size()));

  Ranker ranker;
  BoosterHandle booster = (ranker.booster = makeBooster(matrix.get())).get();
  useOneThread(booster);
  for (auto [name, value] : {std::pair("objective", "rank:pairwise"),
                             {"tree_method", general ? "hist" : "exact"},
                             {"max_bin", "64"},
                             {"num_pairsample", "4"},
                             {"max_depth", general ? "4" : "3"},
                             {"eta", general ? "0.04" : "0.2"},
                             {"min_child_weight", general ? "10" : "0"},
                             {"colsample_bytree", "0.5"},
                             {"seed", "1"},
                             {"seed_per_iteration", "1"}})
    check(XGBOOST(XGBoosterSetParam)(booster, name, value));
  // More trees or longer steps fit the training families better, and send a search of another family further
  // astray.
  for (int round = 0; round < (general ? 50 : 30); ++round)
    check(XGBOOST(XGBoosterUpdateOneIter)(booster, round, matrix.get()));
  check(XGBOOST(XGBoosterSetAttr)(booster, "features", llvm::join(featureNames(), " ").c_str()));
  check(XGBOOST(XGBoosterSetAttr)(booster, "provenance", provenance.str().c_str()));
  return ranker;
}

Ranker Ranker::load(llvm::StringRef bytes) {
  if (!bytes.starts_with("{") || !bytes.ends_with("}"))
    throw InputError("that is no cost model; `nautilus-tune train` writes one");
  Ranker ranker;
  BoosterHandle booster = (ranker.booster = makeBooster(nullptr)).get();
  check(XGBOOST(XGBoosterLoadModelFromBuffer)(booster, bytes.data(), bytes.size()));
  useOneThread(booster);
  if (attributeOf(booster, "features") != llvm::join(featureNames(), " "))
    throw InputError("the cost model is of other features than this compiler's; train it again");
  return ranker;
}

std::optional<Ranker> Ranker::shipped(const Device &device) {
  for (const ShippedModel &model : kShippedModels)
    if (model.name == (device.cpu ? "cpu" : device.name) && isAvailable())
      return load(model.bytes);
  return std::nullopt;
}

std::string Ranker::save() const {
  bst_ulong length = 0;
  const char *bytes = nullptr;
  check(XGBOOST(XGBoosterSaveModelToBuffer)(booster.get(), R"({"format": "ubj"})", &length, &bytes));
  return {bytes, length};
}

std::string Ranker::provenance() const { return attributeOf(booster.get(), "provenance"); }

void Ranker::correct(llvm::ArrayRef<const Features *> features, llvm::MutableArrayRef<double> scores) const {
  if (features.empty())
    return;
  std::shared_ptr<void> matrix = makeMatrix(features, std::vector<double>(scores.size()), 0);
  const bst_ulong *shape = nullptr;
  bst_ulong rank = 0;
  const float *corrections = nullptr;
  check(XGBOOST(XGBoosterPredictFromDMatrix)(
      booster.get(), matrix.get(),
      R"({"type": 1, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})",
      &shape, &rank, &corrections));
  for (auto [position, score] : llvm::enumerate(scores))
    score += corrections[position];
}

} // namespace nautilus
