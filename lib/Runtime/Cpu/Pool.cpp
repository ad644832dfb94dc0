// The threads that run CPU kernels.
//
// The caller offers its job to some workers and starts on it at once; all take tasks from one counter, in
// order. An offer that has not been taken up by the end is withdrawn, so a small job never waits for a
// thread to wake. Which thread runs a task has no effect on what it computes.
#include "nautilus/Runtime/Cpu.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <deque>
#include <mutex>
#include <pthread.h>
#include <sys/mman.h>
#include <thread>

namespace nautilus {
namespace {

constexpr int kMostThreads = 1024;

/// A thread's own memory. It only grows, and lies in huge pages where the system allows: those are
/// contiguous, so tiles that fit the second-level cache do not evict each other.
class Scratch {
public:
  Scratch() = default;
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() { release(); }

  void *reserve(uint64_t bytes) {
    constexpr uint64_t kHugePage = 2 << 20, kSmall = 64 << 10, kAbsurd = uint64_t{1} << 46;
    if (start && bytes <= capacity)
      return start;
    release();
    if (bytes > kAbsurd)
      return nullptr;
    uint64_t unit = bytes <= kSmall ? kSmall : kHugePage;
    capacity = std::max(unit, (bytes + unit - 1) / unit * unit);
    mappedBytes = capacity + unit;
    mapped = mmap(nullptr, mappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
      return nullptr;
    start = static_cast<char *>(mapped) + (-reinterpret_cast<uintptr_t>(mapped) & (unit - 1));
    madvise(start, capacity, MADV_HUGEPAGE);
    return start;
  }

private:
  void release() {
    if (start)
      munmap(mapped, mappedBytes);
    start = nullptr;
  }

  void *mapped = nullptr, *start = nullptr;
  uint64_t mappedBytes = 0, capacity = 0;
};

thread_local Scratch threadScratch;

/// Rounds to nearest and keeps subnormals, whatever the host program has set for this thread.
class DefaultArithmetic {
public:
#if defined(__x86_64__)
  DefaultArithmetic() : saved(__builtin_ia32_stmxcsr()) { __builtin_ia32_ldmxcsr(0x1f80); }
  ~DefaultArithmetic() { __builtin_ia32_ldmxcsr(saved); }
#else
  DefaultArithmetic() { asm volatile("mrs %0, fpcr\n\tmsr fpcr, xzr" : "=r"(saved)); }
  ~DefaultArithmetic() { asm volatile("msr fpcr, %0" : : "r"(saved)); }
#endif

private:
  uint64_t saved;
};

struct Job {
  CpuKernel kernel;
  const int64_t *arguments;
  int64_t tasks, threads;
  uint64_t scratchBytes;
  alignas(64) std::atomic<int64_t> next = 0;

  /// Runs of tasks shrink towards the end, so that uneven ones finish together.
  void work(void *scratch) {
    DefaultArithmetic arithmetic;
    for (int64_t first = next.load(std::memory_order_relaxed); first < tasks;) {
      int64_t end = first + std::max<int64_t>(1, (tasks - first) / (8 * threads));
      if (next.compare_exchange_weak(first, end, std::memory_order_relaxed)) {
        kernel(arguments, first, end, scratch);
        first = next.load(std::memory_order_relaxed);
      }
    }
  }
};

class alignas(64) Worker {
public:
  bool start() {
    // Signals are the host program's business.
    sigset_t all, before;
    sigfillset(&all);
    for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE})
      sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    bool started = !pthread_create(&thread, nullptr, serve, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started && !pthread_detach(thread);
  }

  void offer(Job &offered) {
    job = &offered;
    set(Offered);
  }

  void finish() {
    if (int expected = Offered; !state.compare_exchange_strong(expected, Idle))
      waitWhile(Working);
  }

private:
  enum : int { Idle, Offered, Working };

  static void *serve(void *pointer) {
    auto &self = *static_cast<Worker *>(pointer);
    pthread_setname_np(pthread_self(), "nautilus");
    while (true) {
      self.waitWhile(Idle);
      if (int expected = Offered; !self.state.compare_exchange_strong(expected, Working))
        continue;
      if (void *scratch = threadScratch.reserve(self.job->scratchBytes))
        self.job->work(scratch);
      self.set(Idle);
    }
  }

  void set(int value) {
    state = value;
    state.notify_all();
  }

  /// Polls for about as long as the gap between two kernels, then sleeps.
  void waitWhile(int value) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (state == value) {
      if (std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      else
        state.wait(value);
    }
  }

  std::atomic<int> state = Idle;
  Job *job = nullptr;
};

/// Never destroyed, as its threads outlive `main`.
struct Pool {
  std::mutex busy;
  std::deque<Worker> workers;

  static Pool &get() {
    // A forked child has none of the threads, and one of them may have held the lock.
    static Pool *pool = (pthread_atfork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);
    return *pool;
  }

  /// As many of `wanted` as the system grants.
  size_t hire(size_t wanted) {
    while (workers.size() < wanted) {
      if (!workers.emplace_back().start()) {
        workers.pop_back();
        return workers.size();
      }
    }
    return wanted;
  }
};

} // namespace

bool runCpuTasks(CpuKernel kernel, const int64_t *arguments, int64_t tasks, uint64_t scratchBytes,
                 int threads) {
  if (tasks <= 0)
    return true;
  void *scratch = threadScratch.reserve(scratchBytes);
  if (!scratch)
    return false;
  if (threads <= 0 && tasks > 1)
    threads = availableCpuThreads();
  Job job{kernel, arguments, tasks, std::min<int64_t>({threads, tasks, kMostThreads}), scratchBytes};

  // While another caller has the pool, the processors are in use, and this one works alone.
  Pool &pool = Pool::get();
  std::unique_lock lock(pool.busy, std::defer_lock);
  if (job.threads <= 1 || !lock.try_lock()) {
    DefaultArithmetic arithmetic;
    kernel(arguments, 0, tasks, scratch);
    return true;
  }
  size_t helpers = pool.hire(job.threads - 1);
  for (size_t i = 0; i < helpers; ++i)
    pool.workers[i].offer(job);
  job.work(scratch);
  for (size_t i = 0; i < helpers; ++i)
    pool.workers[i].finish();
  return true;
}

} // namespace nautilus
