#include "db/admin/stores.hpp"
#include "db/audit/admin_events.hpp"
#include "db/sql/pool.hpp"

namespace waybill::db {
namespace {

User read_user(Row& row) {
  return {row.read_string(), row.read_enum<AccessRole>(), row.read_string(), row.read_time()};
}

// Reads two columns: the role, and a newline-separated list of subjects.
Permissions read_permissions(Row& row) {
  Permissions permissions{parse_enum<AccessRole>(row.read_string_view())};
  for (const auto subject : split(row.read_string_view(), '\n')) {
    if (!subject.empty()) permissions.subjects.emplace_back(subject);
  }
  return permissions;
}

Token read_token(Row& row) {
  Token token{row.read_string(), read_permissions(row), row.read_time(), row.read_string()};
  if (!row.skip_null()) token.expires_at = row.read_time();
  return token;
}

std::string_view format_role(std::optional<AccessRole> role) { return role ? to_string(*role) : ""; }

Error make_not_found_error(std::string_view entity_kind, const std::string& name) {
  return {Code::not_found, "there is no " + std::string(entity_kind) + " " + quote(name)};
}

Error make_already_exists_error(std::string_view entity_kind, const std::string& name) {
  return {Code::conflict, "there is a " + std::string(entity_kind) + " " + quote(name) + " already"};
}

class PostgresAccountStore final : public AccountStore {
 public:
  PostgresAccountStore(Pool& pool, std::string audit_key) : pool_(pool), audit_key_(std::move(audit_key)) {}

  Result<std::vector<User>> list_users() override {
    return pool_.select(read_user, "SELECT name, role, password, created_at FROM users ORDER BY name");
  }

  Result<User> find_user(const std::string& name) override {
    const auto found = WB_TRY(pool_.select(
        read_user, "SELECT name, role, password, created_at FROM users WHERE name = $1::text", name));
    if (found.empty()) return std::unexpected(make_not_found_error("user", name));
    return found.front();
  }

  Status add_user(const User& user) override {
    return update_one_row(make_already_exists_error("user", user.name), R"(
        INSERT INTO users VALUES ($1::text, $2::text, $3::text, $4::timestamptz)
        ON CONFLICT DO NOTHING RETURNING name)",
                          user.name, to_string(user.role), user.password_hash, user.created_at);
  }

  Status update_user(const std::string& name, std::optional<AccessRole> role,
                     const std::string& password_hash) override {
    return update_one_row(make_not_found_error("user", name), R"(
        WITH ended AS (DELETE FROM sessions WHERE user_name = $1::text AND $3::text <> '')
        UPDATE users SET role = coalesce(nullif($2::text, ''), role), password = coalesce(nullif($3, ''), password)
        WHERE name = $1 RETURNING name)",
                          name, format_role(role), password_hash);
  }

  Status remove_user(const std::string& name) override {
    return update_one_row(make_not_found_error("user", name),
                          "DELETE FROM users WHERE name = $1::text RETURNING name", name);
  }

  Result<std::vector<Token>> list_tokens() override {
    return pool_.select(read_token, R"(
        SELECT name, role, array_to_string(subjects, E'\n'), created_at, created_by, expires_at
        FROM tokens ORDER BY name)");
  }

  Status add_token(const Token& token, const std::string& digest) override {
    return update_one_row(make_already_exists_error("token", token.name), R"(
        INSERT INTO tokens VALUES ($1::text, $2::text, nullif($3::text, ''), $4::text[], $5::timestamptz, $6::text,
                                   nullif($7::timestamptz, 'epoch'))
        ON CONFLICT DO NOTHING RETURNING name)",
                          token.name, digest, format_role(token.permissions.role),
                          ArrayParameter(token.permissions.subjects), token.created_at, token.created_by,
                          token.expires_at.value_or(Time()));
  }

  Status remove_token(const std::string& name) override {
    return update_one_row(make_not_found_error("token", name),
                          "DELETE FROM tokens WHERE name = $1::text RETURNING name", name);
  }

  Status add_session(const std::string& digest, const Principal& principal, Time now,
                     Time expires_at) override {
    return execute_statement(R"(
        WITH swept AS (DELETE FROM sessions WHERE expires_at < $5::timestamptz)
        INSERT INTO sessions
        VALUES ($1::text, nullif($2::text, ''), nullif($3::text, ''), nullif($4::text, ''), $6::timestamptz))",
                             digest, principal.user, principal.token, principal.admin_token_digest, now,
                             expires_at);
  }

  Status remove_session(const std::string& digest) override {
    return execute_statement("DELETE FROM sessions WHERE digest = $1::text", digest);
  }

  Result<std::optional<Principal>> find_principal(const std::string& digest, Time now) override {
    const auto read_principal = [](Row& row) {
      return Principal{row.read_string(), row.read_string(), row.read_string(), read_permissions(row)};
    };
    const auto found = WB_TRY(pool_.select(read_principal, R"(
        SELECT '', name, '', role, array_to_string(subjects, E'\n') FROM tokens
        WHERE digest = $1::text AND coalesce(expires_at > $2::timestamptz, true)
        UNION ALL
        SELECT u.name, t.name, s.admin_proof, coalesce(u.role, t.role), ''
        FROM sessions s LEFT JOIN users u ON u.name = s.user_name LEFT JOIN tokens t ON t.name = s.token_name
        WHERE s.digest = $1 AND least(s.expires_at, t.expires_at) > $2)",
                                           digest, now));
    if (found.empty()) return std::nullopt;
    return found.front();
  }

  Result<int> increment_attempts(const std::string& key, Time now, Duration window) override {
    WB_TRY(execute_statement("DELETE FROM sign_in_attempts WHERE expires_at < $1::timestamptz", now));
    const auto attempt_counts = WB_TRY(pool_.select(&Row::read_int, R"(
        INSERT INTO sign_in_attempts AS a VALUES ($1::text, 1, $2::timestamptz)
        ON CONFLICT (key) DO UPDATE SET attempts = a.attempts + 1 RETURNING attempts)",
                                                    key, Time(now + window)));
    return attempt_counts.front();
  }

  Status decrement_attempts(const std::string& key, int count) override {
    return execute_statement(
        "UPDATE sign_in_attempts SET attempts = greatest(attempts - $2::int, 0) WHERE key = $1::text", key,
        count);
  }

  Status record_event(const AdminEvent& event) override {
    return pool_.run_with_session([&](Session& session) { append_admin_event(session, audit_key_, event); });
  }

  Result<std::vector<AdminEvent>> list_events(std::int64_t before, int limit) override {
    static const auto sql = "SELECT" + admin_event_columns +
                            "FROM admin_events WHERE number < $1::bigint ORDER BY number DESC LIMIT $2::int";
    return pool_.select(read_admin_event, sql, before, limit);
  }

 private:
  template <typename... Values>
  Status execute_statement(const std::string& sql, const Values&... values) {
    return pool_.run_with_session([&](Session& session) { session.execute(sql, values...); });
  }

  // `sql` must return a row if it changed one. Returns `no_row_error` otherwise.
  template <typename... Values>
  Status update_one_row(const Error& no_row_error, const std::string& sql, const Values&... values) {
    if (WB_TRY(pool_.select(&Row::read_string, sql, values...)).empty()) return std::unexpected(no_row_error);
    return {};
  }

  Pool& pool_;
  const std::string audit_key_;
};

}  // namespace

std::unique_ptr<AccountStore> make_account_store(Pool& pool, const std::string& audit_key) {
  return std::make_unique<PostgresAccountStore>(pool, audit_key);
}

}  // namespace waybill::db
