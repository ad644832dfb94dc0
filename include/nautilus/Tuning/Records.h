// What searches have found, in SQLite. Each write is one transaction, so processes may share the file and die
// at any time. Failures are thrown as InputError.
#pragma once

#include "nautilus/Scheduler/Search.h"
#include "nautilus/Tuning/Keys.h"

struct sqlite3;

namespace nautilus {

class Records {
public:
  static constexpr int kVersion = 1;
  /// Past this many, the oldest trials go. Winners stay until they are pruned.
  static constexpr int64_t kMostTrials = 200000;

  struct StoredTrial {
    std::string schedule;
    Outcome outcome;
  };
  struct Winner {
    std::string schedule;
    double seconds = 0;
    /// What measured it; empty if its time is predicted.
    std::string machine;
  };
  struct Summary {
    ProblemKey problem;
    int64_t trials = 0;
    std::optional<Winner> winner;
  };

  static std::string pathIn(llvm::StringRef cacheFolder);
  /// Makes the file if there is none.
  static Records open(const std::string &path);
  /// Nothing if there is no such file.
  static std::optional<Records> openExisting(const std::string &path);

  /// Times count only among those of one `machine`. They are in the order in which they were added.
  void addTrial(const ProblemKey &problem, llvm::StringRef machine, const StoredTrial &trial);
  std::vector<StoredTrial> trials(const ProblemKey &problem, llvm::StringRef machine) const;

  /// A later one replaces an earlier, but a predicted one never a measured.
  void setWinner(const ProblemKey &problem, const Winner &winner);
  std::optional<Winner> winner(const ProblemKey &problem) const;

  /// The same problem at the other sizes that have records, the nearest first.
  std::vector<ProblemKey> neighbours(const ProblemKey &problem) const;
  std::vector<Summary> summaries() const;

  /// Adds the records of another file, by the same rule for winners.
  void merge(const std::string &path);
  /// Drops what is at least that old, and gives the space back.
  void prune(double days);

private:
  class Statement;
  Records(const std::string &path, bool creates);

  std::string path;
  std::shared_ptr<sqlite3> database;
};

} // namespace nautilus
