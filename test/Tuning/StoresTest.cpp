#include "Fixture.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Tuning/KernelCache.h"
#include "nautilus/Tuning/Records.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

#include <fstream>

namespace nautilus {
namespace {

namespace fs = std::filesystem;

class Stores : public WithProblems {
protected:
  Stores() {
    llvm::SmallString<128> path;
    EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("nautilus-test", path));
    folder = path.str();
  }
  ~Stores() override { fs::remove_all(folder); }

  static KernelCache::Entry entryOf(size_t bytes) {
    return {{.name = "f", .target = "cpu", .variants = {{.binary = std::string(bytes, 'x')}}},
            "plan",
            {{1, 2, 3, 4, 5}}};
  }

  std::string folder;
  const ProblemKey problem{"family", "M=100", "f", "cpu"};
};

TEST_F(Stores, KeysCoverWhatShapesTheCode) {
  auto keysOf = [&](const char *body, const ProgramOptions &options) {
    SpecOp spec =
        specOf(std::string("nautilus.spec @f(x: f32[N]) dynamic(N = 8) {\n") + body + "\nreturn y\n}");
    ProblemKey key = problemKey(spec, options);
    return std::pair(kernelKey(spec, options, 0), key.family + key.sizes);
  };
  const char *body = "y[i] = x[i] * 0.1";
  const ProgramOptions plain{.target = "avx2", .sizes = {{"N", 8}}};
  EXPECT_EQ(keysOf("// A comment.\ny[i]=x[i]*0.1", plain), keysOf(body, plain));

  std::vector<ProgramOptions> others(4, plain);
  others[0].target = "neon";
  others[1].precision = "fast";
  others[2].aligned = false;
  others[3].sizes["N"] = 9;
  std::set<std::string> seen;
  auto expectNew = [&](const auto &keys) {
    EXPECT_TRUE(seen.insert(keys.first).second && seen.insert(keys.second).second);
  };
  expectNew(keysOf(body, plain));
  expectNew(keysOf("y[i] = x[i] * 0.10000000000000002", plain));
  for (const ProgramOptions &options : others)
    expectNew(keysOf(body, options));
}

TEST_F(Stores, TheCacheTakesAnyDamageAsAMiss) {
  KernelCache cache(folder);
  ASSERT_TRUE(cache.store("abc", entryOf(20)));
  ASSERT_TRUE(cache.find("abc"));
  EXPECT_EQ(cache.find("abc")->times.at(0).launchSeconds, 5);
  const std::string path = folder + "/kernels/a/abc";
  fs::copy_file(path, path + "d");
  EXPECT_FALSE(cache.find("abcd"));

  std::ifstream file(path);
  const std::string whole(std::istreambuf_iterator<char>(file), {});
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string &damaged : {flipped, whole.substr(0, at)}) {
      std::ofstream(path) << damaged;
      EXPECT_FALSE(cache.find("abc")) << at;
    }
  }
}

TEST_F(Stores, TheCacheDropsWhatWasUsedLongestAgo) {
  // Each of the sixteen folders has room for two.
  KernelCache cache(folder, 16 * 250000);
  int hours = 10;
  for (const char *key : {"a1", "a2"}) {
    cache.store(key, entryOf(100000));
    fs::last_write_time(folder + "/kernels/a/" + key,
                        fs::file_time_type::clock::now() - std::chrono::hours(hours--));
  }
  EXPECT_TRUE(cache.find("a1"));
  cache.store("a3", entryOf(100000));
  EXPECT_TRUE(cache.find("a1") && cache.find("a3") && !cache.find("a2"));
  EXPECT_EQ(KernelCache(folder, 0).prune().entries, 0U);
}

TEST_F(Stores, APredictionNeverReplacesAMeasurement) {
  Records records = Records::open(folder + "/a"), other = Records::open(folder + "/b");
  records.setWinner(problem, {"guessed", 1, ""});
  records.setWinner(problem, {"timed", 2, "a machine"});
  records.setWinner(problem, {"guessed again", 1, ""});
  other.setWinner(problem, {"guessed later", 1, ""});
  records.merge(folder + "/b");
  other.merge(folder + "/a");
  EXPECT_EQ(records.winner(problem)->schedule, "timed");
  EXPECT_EQ(other.winner(problem)->schedule, "timed");
}

TEST_F(Stores, TrialsStayWithTheirMachineThroughMergingAndPruning) {
  Records records = Records::open(folder + "/a"), other = Records::open(folder + "/b");
  records.addTrial(problem, "here", {"first", {Outcome::Timed, 2}});
  other.addTrial(problem, "here", {"second", {Outcome::Wrong, INFINITY, "why"}});
  other.addTrial(problem, "there", {"third", {Outcome::Timed, 1}});
  records.merge(folder + "/b");
  records.merge(folder + "/b");
  records.prune(1);
  std::vector<Records::StoredTrial> trials = records.trials(problem, "here");
  ASSERT_EQ(trials.size(), 2U);
  EXPECT_EQ(trials[0].outcome.seconds, 2);
  EXPECT_EQ(trials[1].outcome.status, Outcome::Wrong);
  EXPECT_EQ(trials[1].outcome.detail, "why");
  records.prune(-1);
  EXPECT_TRUE(records.summaries().empty());
}

TEST_F(Stores, NeighboursComeNearestFirst) {
  Records records = Records::open(folder + "/a");
  for (const char *sizes : {"M=10", "M=100", "M=300", "M=80"})
    records.setWinner({"family", sizes}, {"plan", 1, ""});
  records.setWinner({"another family", "M=99"}, {"plan", 1, ""});
  EXPECT_EQ(llvm::map_to_vector(records.neighbours(problem), [](const ProblemKey &key) { return key.sizes; }),
            (llvm::SmallVector<std::string>{"M=80", "M=300", "M=10"}));
}

TEST_F(Stores, ReadsTheFilesOfVersion1) {
  fs::copy_file("data/records-1.sqlite", folder + "/records");
  std::vector<Records::Summary> summaries = Records::open(folder + "/records").summaries();
  ASSERT_EQ(summaries.size(), 1U);
  EXPECT_EQ(summaries[0].trials, 2);
  EXPECT_TRUE(summaries[0].winner);

  // The Module's file in an entry has a version, and tests, of its own.
  std::string body = "abc\n"
                     R"({"schedule":"plan","times":[[1,2,3,4,5]]})"
                     "\n" +
                     writeModule(entryOf(1).module);
  fs::create_directories(folder + "/kernels/a");
  std::ofstream(folder + "/kernels/a/abc")
      << "nautilus-kernel 1 " << llvm::utohexstr(llvm::xxh3_64bits(body)) << "\n"
      << body;
  ASSERT_TRUE(KernelCache(folder).find("abc"));
  EXPECT_EQ(KernelCache(folder).find("abc")->schedule, "plan");
}

} // namespace
} // namespace nautilus
