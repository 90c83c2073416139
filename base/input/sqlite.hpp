#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// Wraps the part of SQLite that is needed to read an untrusted file. Errors are `InputError`s.

namespace infill {

class Database {
 public:
  /// Opens a database read-only, without locking it or creating files beside it. Views are
  /// disabled, since a view can run for ever.
  explicit Database(const std::filesystem::path& path);

  /// Returns the names of a table's columns, or an empty set if there is no such table.
  [[nodiscard]] std::set<std::string> columns(const std::string& table) const;

 private:
  friend class Query;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Query {
 public:
  Query(const Database& database, const std::string& sql);

  /// Moves to the next row. Returns false after the last row.
  bool next();

  /// Returns a column of the current row as an integer, or `fallback` if it is NULL.
  [[nodiscard]] std::int64_t integer(int column, std::int64_t fallback = 0) const noexcept;
  /// Returns a column of the current row as text, which stays valid until `next` is called.
  [[nodiscard]] std::string_view text(int column) const noexcept;

 private:
  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

}  // namespace infill
