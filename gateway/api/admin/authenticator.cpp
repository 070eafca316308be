#include "gateway/api/authenticator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/api/admin/secrets.hpp"
#include "gateway/api/limits.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/config/pki/certificates.hpp"

namespace waybill::api {
namespace {

constexpr const char* invalid_token_message = "the token is wrong, revoked or expired";
constexpr const char* session_ended_message = "the session has ended; sign in again";

// Whether every subject that `inner` matches is also matched by `outer`.
bool pattern_covers(std::string_view outer, std::string_view inner) {
  const auto outer_elements = split(outer, '.');
  const auto inner_elements = split(inner, '.');
  for (std::size_t index = 0; index < std::min(outer_elements.size(), inner_elements.size()); ++index) {
    if (outer_elements[index] == ">") return true;
    if (inner_elements[index] == ">" ||
        (outer_elements[index] != "*" && outer_elements[index] != inner_elements[index]))
      return false;
  }
  return outer_elements.size() == inner_elements.size();
}

Caller make_caller(const Principal& principal) {
  if (!principal.user.empty()) return {principal.user, principal.user, principal.permissions};
  return {"token:" + principal.token, "", principal.permissions};
}

Caller make_admin_token_caller() { return {"token:admin_token", "", {AccessRole::admin}}; }

std::string get_cookie(const HttpRequest& request, const std::string& name) {
  for (auto cookie : split(request.headers.find("Cookie").value_or(""), ';')) {
    cookie = trim(cookie);
    if (cookie.starts_with(name + '=')) return std::string(cookie.substr(name.size() + 1));
  }
  return "";
}

}  // namespace

Status Caller::check_subject_access(std::string_view pattern) const {
  const auto covers_pattern = [&](const std::string& allowed) { return pattern_covers(allowed, pattern); };
  if (permissions.role || std::ranges::any_of(permissions.subjects, covers_pattern)) return {};
  return fail(Code::forbidden, fmt::format("this token is limited to {}, which does not cover {}",
                                           join(permissions.subjects, ", "), quote(pattern)));
}

Status check_same_origin(const HttpRequest& request) {
  const auto fetch_site = request.headers.find("Sec-Fetch-Site").value_or("none");
  if (fetch_site != "none" && fetch_site != "same-origin")
    return fail(Code::forbidden, "a session does not serve the pages of another origin");
  // A cross-origin page can send a custom header only if CORS allows it, and this server never does.
  if (request.method == "GET" || request.method == "HEAD" || request.headers.find("Waybill-Console"))
    return {};
  return fail(Code::forbidden, "a change through a session needs the header Waybill-Console: 1");
}

Result<Caller> Authenticator::authenticate_request(const HttpRequest& request) {
  constexpr std::string_view scheme = "Bearer ";
  const auto header = request.headers.find("Authorization").value_or("");
  if (iequals(header.substr(0, scheme.size()), scheme)) {
    const auto token = trim(header.substr(scheme.size()));
    if (secrets_equal(token, settings_.admin_token)) return make_admin_token_caller();
    auto digest = hash_secret(token);
    auto caller = make_caller(WB_TRY(find_principal(digest, invalid_token_message)));
    caller.token_digest = std::move(digest);
    return caller;
  }
  const auto secret = get_cookie(request, get_cookie_name());
  if (secret.empty())
    return fail(Code::unauthenticated, "a token is required, as Authorization: Bearer TOKEN");
  WB_TRY(check_same_origin(request));
  return authenticate_session(secret);
}

Status Authenticator::revalidate(const Caller& caller) {
  const bool has_session = !caller.session_digest.empty();
  const auto& digest = has_session ? caller.session_digest : caller.token_digest;
  if (digest.empty() || WB_TRY(accounts.find_principal(digest, get_wall_time()))) return {};
  clear_cache();
  return fail(Code::unauthenticated, has_session ? session_ended_message : invalid_token_message);
}

Result<Caller> Authenticator::authenticate_session(const std::string& secret) {
  // The prefix prevents a session secret from being used as a token, and a token as a session secret.
  const auto digest = "session " + hash_secret(secret);
  const auto principal = WB_TRY(find_principal(digest, session_ended_message));
  if (!principal.admin_token_digest.empty() &&
      principal.admin_token_digest != hash_secret(secret + settings_.admin_token))
    return fail(Code::unauthenticated, session_ended_message);
  auto caller = principal.admin_token_digest.empty() ? make_caller(principal) : make_admin_token_caller();
  caller.session_digest = digest;
  return caller;
}

Result<Principal> Authenticator::find_principal(const std::string& digest, const char* error_message) {
  std::unique_lock lock(mutex_);
  if (const auto current_time = std::chrono::steady_clock::now();
      current_time - cache_cleared_at_ > bounds::credential_cache_ttl) {
    principal_cache_.clear();
    cache_cleared_at_ = current_time;
  }
  if (const auto found = principal_cache_.find(digest); found != principal_cache_.end()) return found->second;
  const auto lookup_epoch = cache_cleared_at_;
  lock.unlock();
  const auto principal = WB_TRY(accounts.find_principal(digest, get_wall_time()));
  if (!principal) return fail(Code::unauthenticated, error_message);
  lock.lock();
  if (lookup_epoch == cache_cleared_at_) principal_cache_.emplace(digest, *principal);
  return *principal;
}

void Authenticator::clear_cache() {
  const std::scoped_lock lock(mutex_);
  principal_cache_.clear();
  cache_cleared_at_ = std::chrono::steady_clock::now();
}

Result<User> Authenticator::check_password(const std::string& name, const std::string& password,
                                           const std::string& address) {
  const auto user_key = escape_unprintable(name.substr(0, limits::max_name_chars));
  const auto user_address_key = "both " + address + ' ' + user_key;
  // The address counter comes first, so that one client cannot insert unlimited rows by trying new user
  // names.
  const std::array<std::pair<std::string, int>, 3> counters{
      {{"address " + address, bounds::max_sign_ins_per_user_or_address},
       {user_address_key, bounds::max_sign_ins_per_user_and_address},
       {"name " + user_key, bounds::max_sign_ins_per_user_or_address}}};
  // Attempts are counted before the password check, so that concurrent attempts cannot exceed the limit.
  for (const auto& [key, max_attempts] : counters) {
    if (WB_TRY(accounts.increment_attempts(key, now(), bounds::sign_in_window)) <= max_attempts) continue;
    return fail(Code::throttled,
                "too many wrong passwords; try again in " + format_duration(bounds::sign_in_window));
  }
  auto user = accounts.find_user(name);
  if (!user && user.error().code != Code::not_found) return user;
  if (!WB_TRY(verify_password(password, user ? user->password_hash : "")))
    return fail(Code::unauthenticated, "the name or the password is wrong");
  for (const auto& [key, max_attempts] : counters)
    WB_TRY(accounts.decrement_attempts(key, key == user_address_key ? max_attempts : 1));
  return user;
}

Result<std::string> Authenticator::create_session(const Principal& principal) {
  const auto secret = WB_TRY(config::generate_token());
  return store_session(secret, principal);
}

Result<std::string> Authenticator::create_session_from_token(const std::string& token) {
  if (secrets_equal(token, settings_.admin_token)) {
    const auto secret = WB_TRY(config::generate_token());
    return store_session(secret, {.admin_token_digest = hash_secret(secret + token)});
  }
  const auto principal = WB_TRY(find_principal(hash_secret(token), invalid_token_message));
  if (!principal.permissions.role)
    return fail(Code::forbidden, "a token that is limited to subjects cannot sign in");
  return create_session(principal);
}

Result<std::string> Authenticator::store_session(const std::string& secret, const Principal& principal) {
  WB_TRY(accounts.add_session("session " + hash_secret(secret), principal, get_wall_time(),
                              get_wall_time() + bounds::session_lifetime));
  return secret;
}

// Browsers share cookies between the ports of a host, on which there may be several gateways.
std::string Authenticator::get_cookie_name() const {
  return "waybill-" + hash_secret(settings_.installation).substr(0, 8);
}

std::string Authenticator::format_set_cookie_header(const std::string& secret,
                                                    const HttpRequest& request) const {
  // An https Origin header indicates TLS that terminates at a proxy.
  const bool is_secure = settings_.private_port.tls || request.headers.get("Origin").starts_with("https:");
  return fmt::format("{}={}; Path=/; HttpOnly; SameSite=Strict{}{}", get_cookie_name(), secret,
                     is_secure ? "; Secure" : "", secret.empty() ? "; Max-Age=0" : "");
}

}  // namespace waybill::api
