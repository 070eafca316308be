#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "db/sql/connection.hpp"
#include "db/sql/parameters.hpp"
#include "gateway/base/enum_names.hpp"
#include "gateway/base/stream.hpp"

namespace waybill::db {

// A cursor over one result row. Each read advances to the next column. Valid while its Rows exists.
class Row {
 public:
  explicit Row(const std::optional<std::string_view>* cells) : next_cell_(cells) {}

  // Skips the next column if it is NULL.
  bool skip_null();
  // NULL reads as empty.
  std::string_view read_string_view() { return (next_cell_++)->value_or(""); }
  std::string read_string() { return std::string(read_string_view()); }
  std::int64_t read_int64() { return parse_integer(read_string_view()).value(); }
  int read_int() { return static_cast<int>(read_int64()); }
  bool read_bool() { return read_string_view() == "t"; }
  Id read_id() { return Id::parse(read_string_view()).value(); }
  Time read_time() { return parse_time(read_string_view()).value(); }
  std::string read_bytes();
  template <typename Enum>
  Enum read_enum() {
    return parse_enum<Enum>(read_string_view()).value();
  }

 private:
  const std::optional<std::string_view>* next_cell_;
};

// The result of a statement. Owns the memory that its rows refer to.
class Rows {
 public:
  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }
  bool empty() const { return rows_.empty(); }
  Row front() const { return rows_.at(0); }

  template <typename RowReader>
  auto map(const RowReader& read_row) const {
    std::vector<std::invoke_result_t<const RowReader&, Row&>> values;
    values.reserve(rows_.size());
    for (auto row : rows_) values.push_back(std::invoke(read_row, row));
    return values;
  }

 private:
  friend class Session;
  std::shared_ptr<const void> storage_;
  std::vector<Row> rows_;
};

// One connection and its prepared statements. Autocommits outside run_transaction(). Not thread-safe.
class Session : NonCopyable {
 public:
  // `max_wait` bounds each statement; see Connection. If it is set, lock waits are bounded too.
  explicit Session(const std::string& connection_string, std::optional<Duration> max_wait = std::nullopt);

  // Prepared on first use, so `sql` must come from a fixed set.
  template <typename... Values>
  Rows execute(const std::string& sql, const Values&... values) {
    return execute_encoded(sql, {encode_parameter(values)...});
  }
  Rows execute_encoded(const std::string& sql, const std::vector<std::string>& parameters);
  // Any number of statements, without parameters.
  void execute_script(const std::string& sql);
  // Commits if `body` returns true.
  void run_transaction(const std::function<bool()>& body);

  // Subscribes to one NOTIFY channel for the lifetime of the session.
  void listen(const std::string& channel);
  bool is_listening() const { return is_listening_; }
  // Returns the received NOTIFY payloads. Blocks for up to `timeout` only if there are none.
  std::vector<std::string> wait_for_notifications(Duration timeout) {
    return connection_.wait_for_notifications(timeout);
  }

  // False if a transaction could be neither committed nor rolled back.
  bool is_idle() const { return !is_in_transaction_; }
  const Connection& get_connection() const { return connection_; }

  template <typename Value>
  static std::string encode_parameter(const Value& value) {
    std::string bytes;
    encode(bytes, value);
    return bytes;
  }

 private:
  void rollback();

  Connection connection_;
  // Maps SQL text to the name of its prepared statement.
  std::unordered_map<std::string, std::string> prepared_statements_;
  bool is_listening_ = false;
  bool is_in_transaction_ = false;
};

}  // namespace waybill::db
