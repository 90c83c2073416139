#include "base/input/sqlite.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

[[noreturn]] void fail(std::string_view why) {
  throw InputError(fmt::format("the database is cut off or damaged: {}. Copy or export it again",
                               printable(why)));
}

std::string uri_of(const std::filesystem::path& path) {
  std::string uri = "file:";
  for (const char c : std::filesystem::canonical(path).string()) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", static_cast<int>(c))
                                            : std::string(1, c);
  }
  return uri + "?immutable=1";
}

}  // namespace

Database::Database(const std::filesystem::path& path) : handle_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(uri_of(path).c_str(), &opened,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) fail(sqlite3_errstr(status));
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);

  // SQLite would read the missing end of the last page as zeros.
  Query page_size(*this, "PRAGMA page_size");
  if (!page_size.next() ||
      std::filesystem::file_size(path) % static_cast<std::uintmax_t>(page_size.integer(0)) != 0) {
    fail("it ends inside a page");
  }
}

std::set<std::string> Database::columns(const std::string& table) const {
  std::set<std::string> names;
  for (Query info(*this, fmt::format("PRAGMA table_info({})", table)); info.next();)
    names.emplace(info.text(1));
  return names;
}

Query::Query(const Database& database, const std::string& sql)
    : database_(database.handle_.get()), statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  const int status = sqlite3_prepare_v2(database_, sql.c_str(), -1, &prepared, nullptr);
  statement_.reset(prepared);
  if (status != SQLITE_OK) fail(sqlite3_errmsg(database_));
}

bool Query::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) fail(sqlite3_errmsg(database_));
  return status == SQLITE_ROW;
}

std::int64_t Query::integer(int column, std::int64_t fallback) const noexcept {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL
             ? fallback
             : sqlite3_column_int64(statement_.get(), column);
}

std::string_view Query::text(int column) const noexcept {
  const auto* const text =
      reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  return text != nullptr ? text : "";
}

}  // namespace infill
