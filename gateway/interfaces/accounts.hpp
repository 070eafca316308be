#pragma once

#include <optional>
#include <vector>

#include "gateway/base/enum_names.hpp"
#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

// The database interface for users, tokens, sessions and the admin log. Calls block and are thread-safe.
namespace waybill {

// Each role includes the permissions of the preceding ones.
enum class AccessRole { viewer, operator_role, admin };
constexpr auto get_enum_names(AccessRole) { return std::array{"viewer", "operator", "admin"}; }

// Either a role or subjects.
struct Permissions {
  std::optional<AccessRole> role;
  std::vector<std::string> subjects;
};

struct User {
  std::string name;
  AccessRole role = AccessRole::viewer;
  std::string password_hash;
  Time created_at;
};

struct Token {
  std::string name;
  Permissions permissions;
  Time created_at;
  std::string created_by;
  std::optional<Time> expires_at;
};

// The owner of a token or session. Exactly one of the three strings is set.
struct Principal {
  std::string user;
  std::string token;
  // Binds a session to the admin_token with which it was opened.
  std::string admin_token_digest;
  Permissions permissions;
};

struct AdminEvent {
  std::int64_t number = 0;
  Time timestamp;
  std::string actor;
  std::string address;
  std::string action;
  std::string target;
  int status = 0;
  std::string detail;
};

class AccountStore : public NonCopyable {
 public:
  virtual Result<std::vector<User>> list_users() = 0;
  virtual Result<User> find_user(const std::string& name) = 0;
  virtual Status add_user(const User& user) = 0;
  // An unset `role` or an empty `password_hash` is left unchanged. A new password ends the user's sessions.
  virtual Status update_user(const std::string& name, std::optional<AccessRole> role,
                             const std::string& password_hash) = 0;
  virtual Status remove_user(const std::string& name) = 0;

  virtual Result<std::vector<Token>> list_tokens() = 0;
  virtual Status add_token(const Token& token, const std::string& digest) = 0;
  virtual Status remove_token(const std::string& name) = 0;

  virtual Status add_session(const std::string& digest, const Principal& principal, Time now,
                             Time expires_at) = 0;
  virtual Status remove_session(const std::string& digest) = 0;
  // The owner of the unexpired token or session with `digest`.
  virtual Result<std::optional<Principal>> find_principal(const std::string& digest, Time now) = 0;

  // Counts a sign-in attempt, and returns the number of attempts in the current window of `key`.
  virtual Result<int> increment_attempts(const std::string& key, Time now, Duration window) = 0;
  virtual Status decrement_attempts(const std::string& key, int count) = 0;

  virtual Status record_event(const AdminEvent& event) = 0;
  // Newest first.
  virtual Result<std::vector<AdminEvent>> list_events(std::int64_t before_number, int limit) = 0;
};

}  // namespace waybill
