#include "nautilus/Tuning/Records.h"

#include "nautilus/Module/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <sqlite3.h>

using llvm::StringRef;

namespace nautilus {

/// "NAUT"
static constexpr int kApplication = 0x4e415554;
static constexpr int kBusyMilliseconds = 60000;

// `made` is a Julian day.
static constexpr const char *kSchema[] = {
    "CREATE TABLE trials(family TEXT NOT NULL, sizes TEXT NOT NULL, name TEXT, target TEXT, machine TEXT NOT "
    "NULL,"
    " schedule TEXT NOT NULL, status TEXT, seconds REAL, detail TEXT, made REAL,"
    " UNIQUE(family, sizes, machine, schedule))",
    "CREATE TABLE winners(family TEXT NOT NULL, sizes TEXT NOT NULL, name TEXT, target TEXT,"
    " machine TEXT NOT NULL, schedule TEXT NOT NULL, seconds REAL, made REAL, UNIQUE(family, sizes))"};

static constexpr const char *kKeepBetterWinner =
    " ON CONFLICT(family, sizes) DO UPDATE SET machine = excluded.machine, schedule = excluded.schedule,"
    " seconds = excluded.seconds, made = excluded.made"
    " WHERE (excluded.machine != '', excluded.made) >= (machine != '', made)";

class Records::Statement {
public:
  template <typename... Values>
  Statement(const Records &records, const llvm::Twine &sql, const Values &...values) : records(records) {
    sqlite3_stmt *prepared = nullptr;
    int status = sqlite3_prepare_v2(records.database.get(), sql.str().c_str(), -1, &prepared, nullptr);
    statement.reset(prepared);
    check(status);
    (bind(values), ...);
  }

  /// Moves to the next row; false when it is done.
  bool step() {
    int status = sqlite3_step(statement.get());
    check(status);
    return status == SQLITE_ROW;
  }
  double real(int column) const { return sqlite3_column_double(statement.get(), column); }
  std::string text(int column) const {
    const auto *characters = reinterpret_cast<const char *>(sqlite3_column_text(statement.get(), column));
    return characters ? characters : "";
  }
  double scalar() { return step() ? real(0) : 0; }

  /// Runs `body` with the file locked for writing, and undoes it if that throws.
  static void transact(const Records &records, llvm::function_ref<void()> body) {
    Statement(records, "BEGIN IMMEDIATE").step();
    llvm::scope_exit undo(
        [&] { sqlite3_exec(records.database.get(), "ROLLBACK", nullptr, nullptr, nullptr); });
    body();
    Statement(records, "COMMIT").step();
    undo.release();
  }

private:
  void bind(StringRef value) {
    check(sqlite3_bind_text(statement.get(), ++bound, value.str().c_str(), -1, SQLITE_TRANSIENT));
  }
  void bind(double value) { check(sqlite3_bind_double(statement.get(), ++bound, value)); }
  void check(int status) const {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
      throw InputError("cannot use the tuning records '" + records.path +
                       "': " + sqlite3_errmsg(records.database.get()));
  }

  const Records &records;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement{nullptr, sqlite3_finalize};
  int bound = 0;
};

/// SQLite gives ":memory:" and "file:..." meanings of their own.
static std::string plainPath(const std::string &path) { return path.starts_with('/') ? path : "./" + path; }

Records::Records(const std::string &path, bool creates) : path(path) {
  // Even a reader must be able to write, to undo what a killed writer left.
  sqlite3 *handle = nullptr;
  int status = sqlite3_open_v2(plainPath(path).c_str(), &handle,
                               SQLITE_OPEN_READWRITE | (creates ? SQLITE_OPEN_CREATE : 0), nullptr);
  database.reset(handle, sqlite3_close);
  if (status != SQLITE_OK)
    throw InputError("cannot open the tuning records '" + path + "': " + sqlite3_errstr(status));
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
  auto isBlank = [&] { return Statement(*this, "SELECT count(*) FROM sqlite_master").scalar() == 0; };
  if (isBlank())
    Statement::transact(*this, [&] {
      if (!isBlank())
        return;
      for (const char *table : kSchema)
        Statement(*this, table).step();
      Statement(*this, "PRAGMA application_id = " + llvm::Twine(kApplication)).step();
      Statement(*this, "PRAGMA user_version = " + llvm::Twine(kVersion)).step();
    });
  if (Statement(*this, "PRAGMA application_id").scalar() != kApplication)
    throw InputError("'" + path + "' is a database, but not of tuning records");
  if (int version = Statement(*this, "PRAGMA user_version").scalar(); version != kVersion)
    throw InputError(
        llvm::formatv("the tuning records '{0}' have version {1}, and this compiler reads version "
                      "{2}; move them away, or name another file with --records",
                      path, version, kVersion));
}

std::string Records::pathIn(StringRef cacheFolder) {
  return cacheFolder.empty() ? "" : cacheFolder.str() + "/records.sqlite";
}

Records Records::open(const std::string &path) {
  std::ignore = llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path), /*IgnoreExisting=*/true,
                                                  llvm::sys::fs::owner_all);
  return {path, /*creates=*/true};
}

std::optional<Records> Records::openExisting(const std::string &path) {
  return llvm::sys::fs::exists(path) ? std::optional(Records(path, /*creates=*/false)) : std::nullopt;
}

void Records::addTrial(const ProblemKey &problem, StringRef machine, const StoredTrial &trial) {
  const Outcome &outcome = trial.outcome;
  Statement::transact(*this, [&] {
    Statement(*this, "INSERT OR REPLACE INTO trials VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, julianday('now'))",
              problem.family, problem.sizes, problem.name, problem.target, machine, trial.schedule,
              Outcome::kStatusNames[outcome.status], outcome.seconds, outcome.detail)
        .step();
    Statement(*this, "DELETE FROM trials WHERE rowid <= last_insert_rowid() - " + llvm::Twine(kMostTrials))
        .step();
  });
}

std::vector<Records::StoredTrial> Records::trials(const ProblemKey &problem, StringRef machine) const {
  std::vector<StoredTrial> found;
  for (Statement row(*this,
                     "SELECT schedule, status, seconds, detail FROM trials"
                     " WHERE family = ? AND sizes = ? AND machine = ? ORDER BY rowid",
                     problem.family, problem.sizes, machine);
       row.step();) {
    size_t status = llvm::find(Outcome::kStatusNames, row.text(1)) - Outcome::kStatusNames;
    if (status < std::size(Outcome::kStatusNames) && row.real(2) > 0)
      found.push_back({row.text(0), {Outcome::Status(status), row.real(2), row.text(3)}});
  }
  return found;
}

void Records::setWinner(const ProblemKey &problem, const Winner &winner) {
  Statement(*this,
            "INSERT INTO winners VALUES(?, ?, ?, ?, ?, ?, ?, julianday('now'))" +
                llvm::Twine(kKeepBetterWinner),
            problem.family, problem.sizes, problem.name, problem.target, winner.machine, winner.schedule,
            winner.seconds)
      .step();
}

std::optional<Records::Winner> Records::winner(const ProblemKey &problem) const {
  Statement row(*this, "SELECT schedule, seconds, machine FROM winners WHERE family = ? AND sizes = ?",
                problem.family, problem.sizes);
  return row.step() ? std::optional(Winner{row.text(0), row.real(1), row.text(2)}) : std::nullopt;
}

std::vector<ProblemKey> Records::neighbours(const ProblemKey &problem) const {
  SizeMap own = parseSizes(problem.sizes);
  std::multimap<double, ProblemKey> byDistance;
  for (Statement row(*this,
                     "SELECT sizes FROM trials WHERE family = ?1 AND sizes != ?2"
                     " UNION SELECT sizes FROM winners WHERE family = ?1 AND sizes != ?2",
                     problem.family, problem.sizes);
       row.step();) {
    double distance = 0;
    for (const auto &[name, value] : parseSizes(row.text(0)))
      distance += std::abs(std::log((value + 1.0) / (own[name] + 1.0)));
    byDistance.emplace(distance, problem)->second.sizes = row.text(0);
  }
  auto keys = llvm::make_second_range(byDistance);
  return {keys.begin(), keys.end()};
}

std::vector<Records::Summary> Records::summaries() const {
  std::vector<Summary> found;
  for (Statement row(*this, "SELECT family, sizes, name, target, sum(tried) FROM ("
                            " SELECT family, sizes, name, target, status != 'refused' AS tried FROM trials"
                            " UNION ALL SELECT family, sizes, name, target, 0 FROM winners)"
                            " GROUP BY family, sizes ORDER BY name, target, sizes");
       row.step();) {
    ProblemKey problem{row.text(0), row.text(1), row.text(2), row.text(3)};
    found.push_back({problem, static_cast<int64_t>(row.real(4)), winner(problem)});
  }
  return found;
}

void Records::merge(const std::string &other) {
  if (!openExisting(other))
    throw InputError("there are no tuning records at '" + other + "'");
  if (llvm::sys::fs::equivalent(path, other))
    return;
  Statement(*this, "ATTACH ? AS other", plainPath(other)).step();
  llvm::scope_exit detach([&] { sqlite3_exec(database.get(), "DETACH other", nullptr, nullptr, nullptr); });
  Statement::transact(*this, [&] {
    Statement(*this, "INSERT OR IGNORE INTO main.trials SELECT * FROM other.trials ORDER BY rowid").step();
    // The WHERE keeps SQLite from reading ON as that of a join.
    Statement(*this, "INSERT INTO main.winners SELECT * FROM other.winners WHERE true" +
                         llvm::Twine(kKeepBetterWinner))
        .step();
  });
}

void Records::prune(double days) {
  for (const char *table : {"trials", "winners"})
    Statement(*this, "DELETE FROM " + llvm::Twine(table) + " WHERE made <= julianday('now') - ?", days)
        .step();
  Statement(*this, "VACUUM").step();
}

} // namespace nautilus
