#pragma once

#include <mutex>
#include <unordered_map>

#include "gateway/interfaces/accounts.hpp"
#include "gateway/interfaces/http.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::api {

// The authenticated identity behind an API request.
struct Caller {
  // The actor in the admin log: a user name, "token:NAME" or "token:admin_token".
  std::string name;
  // Empty unless the caller is a user.
  std::string user;
  Permissions permissions;
  // Set if the request was authenticated by a session cookie.
  std::string session_digest;
  // Set if the request was authenticated by a revocable token.
  std::string token_digest;

  // Fails if the caller is limited to subjects and none of them covers `pattern`.
  Status check_subject_access(std::string_view pattern) const;
};

// Authenticates API requests and creates sessions. Caches principals for bounds::credential_cache_ttl.
// Thread-safe; the account store and the settings must outlive it.
class Authenticator : NonCopyable {
 public:
  Authenticator(AccountStore& account_store, const NodeSettings& settings)
      : accounts(account_store), settings_(settings) {}

  Result<Caller> authenticate_request(const HttpRequest& request);
  // For a long-poll request: fails if the caller's token or session has been revoked or has expired. Bypasses
  // the cache, so that a revocation on another node takes effect at once.
  Status revalidate(const Caller& caller);
  // Call after a change to users, tokens or sessions, so that it takes effect on this node at once.
  void clear_cache();

  // Rate-limited by user name and by client address.
  Result<User> check_password(const std::string& name, const std::string& password,
                              const std::string& address);
  // Both return the secret of the new session.
  Result<std::string> create_session(const Principal& principal);
  Result<std::string> create_session_from_token(const std::string& token);
  Result<Caller> authenticate_session(const std::string& secret);

  // An empty secret removes the cookie.
  std::string format_set_cookie_header(const std::string& secret, const HttpRequest& request) const;

  AccountStore& accounts;

 private:
  Result<Principal> find_principal(const std::string& digest, const char* error_message);
  Result<std::string> store_session(const std::string& secret, const Principal& principal);
  std::string get_cookie_name() const;

  const NodeSettings& settings_;
  std::mutex mutex_;
  std::unordered_map<std::string, Principal> principal_cache_;
  std::chrono::steady_clock::time_point cache_cleared_at_;
};

// CSRF protection: rejects a request that a cross-origin page may have made the browser send.
Status check_same_origin(const HttpRequest& request);

}  // namespace waybill::api
