// The loader and the thread pool.
#include "Harness.h"

#include "nautilus/Runtime/Cpu.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace nautilus;

namespace {

/// Counts each task's runs, by way of the scratch: another thread's writes there would spoil the count.
void countRuns(const int64_t *arguments, int64_t first, int64_t end, void *scratch) {
  auto *own = static_cast<volatile int64_t *>(scratch);
  for (*own = first; *own < end; *own = *own + 1)
    reinterpret_cast<std::atomic<int> *>(arguments[0])[*own] +=
        reinterpret_cast<uintptr_t>(scratch) % 64 == 0;
}

bool runsEachOnce(int64_t tasks, int threads) {
  std::vector<std::atomic<int>> runs(tasks);
  auto argument = reinterpret_cast<int64_t>(runs.data());
  return runCpuTasks(countRuns, &argument, tasks, 8 + tasks * 16, threads) &&
         std::ranges::all_of(runs, [](int count) { return count == 1; });
}

/// Returns only once `arguments[1]` threads are inside.
void meet(const int64_t *arguments, int64_t, int64_t, void *) {
  auto &inside = *reinterpret_cast<std::atomic<int> *>(arguments[0]);
  for (++inside; inside < arguments[1];)
    std::this_thread::yield();
}

bool threadsMeet(int threads) {
  std::atomic<int> inside = 0;
  int64_t arguments[] = {reinterpret_cast<int64_t>(&inside), threads};
  return runCpuTasks(meet, arguments, threads, 0, threads) && inside == threads;
}

TEST(Pool, RunsEachTaskOnce) {
  for (int threads : {0, 1, 2, 7})
    for (int64_t tasks : {0, 1, 2, 5, 1000, 100003})
      EXPECT_TRUE(runsEachOnce(tasks, threads)) << tasks << " tasks on " << threads << " threads";
}

TEST(Pool, UsesTheThreadsThatItIsAskedFor) { EXPECT_TRUE(threadsMeet(5)); }

TEST(Pool, ServesSeveralCallers) {
  std::atomic<int> failures = 0;
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i)
    callers.emplace_back([&] {
      for (int call = 0; call < 200; ++call)
        failures += !runsEachOnce(50, 3);
    });
  callers.clear();
  EXPECT_EQ(failures, 0);
}

TEST(Pool, SurvivesFork) {
  ASSERT_TRUE(threadsMeet(3));
  pid_t child = fork();
  if (!child) {
    alarm(120);
    _exit(threadsMeet(3) && runsEachOnce(100, 3) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Pool, RefusesScratchThatCannotBeHad) {
  EXPECT_FALSE(runCpuTasks(countRuns, nullptr, 1, UINT64_MAX, 1));
  EXPECT_TRUE(runsEachOnce(3, 1));
}

TEST(Pool, FollowsTheAffinity) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(availableCpuThreads(), 1);
  });
}

int quotaWith(std::initializer_list<std::pair<const char *, const char *>> files) {
  std::filesystem::path root = testing::TempDir() + "nautilus-quota-" + std::to_string(getpid());
  for (auto [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  int quota = cpuQuota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Pool, ReadsTheQuotaOfBothVersionsOfControlGroups) {
  EXPECT_EQ(quotaWith({{"proc/self/cgroup", "0::/a/b\n"},
                       {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                       {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"}}),
            3);
  EXPECT_EQ(quotaWith({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n"},
                       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
  EXPECT_EQ(quotaWith({{"proc/self/cgroup", "0::/\n"}}), INT_MAX);
}

/// Code with constants to relocate.
std::string objectFor(const std::string &target) {
  test::Kernel kernel(target, 1);
  mlir::Value value = kernel.map(Kind::Exp, kernel.cast(kernel.task(), Element::F32));
  tile::StoreOp::create(kernel, kernel.output(Element::F32, {}), {}, kernel.getArrayAttr({}), value, nullptr);
  return kernel.compile().binary;
}

TEST(Loader, FindsKernelsByName) {
  std::string error;
  std::unique_ptr<CpuCode> code = CpuCode::load(objectFor("cpu"), "", error);
  ASSERT_TRUE(code) << error;
  EXPECT_TRUE(code->find("kernel"));
  EXPECT_FALSE(code->find("other"));
}

TEST(Loader, RefusesCodeForAnotherProcessor) {
  std::string error, other;
  EXPECT_FALSE(CpuCode::load(objectFor("cpu"), "+amx-tile", error));
  EXPECT_NE(error.find("needs amx-tile"), std::string::npos) << error;
  error.clear();
  EXPECT_NE(!CpuCode::load(objectFor("neon"), "", error), !CpuCode::load(objectFor("avx2"), "", error));
  EXPECT_NE(error.find("another kind of processor"), std::string::npos) << error;
}

TEST(Loader, NeverTrustsADamagedObject) {
  const std::string whole = objectFor("cpu");
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string error, changed = whole;
    EXPECT_FALSE(CpuCode::load(whole.substr(0, i), "", error)) << "cut at " << i;
    changed[i] = static_cast<char>(~changed[i]);
    error.clear();
    EXPECT_TRUE(CpuCode::load(changed, "", error) || !error.empty());
  }
}

} // namespace
