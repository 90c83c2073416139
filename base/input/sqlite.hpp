#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// Just enough of SQLite to read a file that someone else wrote. Errors are `InputError`s.

namespace infill {

class Database {
 public:
  /// Read-only, with no lock and no file beside it. Views are off, since one can run for ever.
  explicit Database(const std::filesystem::path& path);

  /// Empty if there is no such table.
  [[nodiscard]] std::set<std::string> columns(const std::string& table) const;

 private:
  friend class Query;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Query {
 public:
  Query(const Database& database, const std::string& sql);

  /// Moves to the next row. False at the end.
  bool next();

  /// `fallback` for NULL.
  [[nodiscard]] std::int64_t integer(int column, std::int64_t fallback = 0) const noexcept;
  /// Lasts until `next`.
  [[nodiscard]] std::string_view text(int column) const noexcept;

 private:
  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

}  // namespace infill
