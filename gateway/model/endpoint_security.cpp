#include "gateway/model/endpoint_security.hpp"

#include <algorithm>
#include <array>

#include "gateway/base/strings.hpp"

namespace waybill {
namespace {

// For the name of a header or of a query parameter, such as X-Api-Key.
bool is_credential_name(std::string_view name) {
  constexpr std::array keywords{"auth", "cookie", "credential", "jwt",     "key",       "login",
                                "pass", "pwd",    "secret",     "session", "signature", "token"};
  const auto lowercase_name = to_lowercase(name);
  return std::ranges::any_of(keywords, [&](const char* keyword) { return lowercase_name.contains(keyword); });
}

// Describes the first credential in a request to `endpoint`; empty if there is none.
std::string describe_request_credential(const Endpoint& endpoint) {
  if (endpoint.credentials) return "the password";
  if (!endpoint.bearer_token.empty()) return "the bearer token";
  for (const auto& [name, value] : endpoint.headers) {
    if (is_credential_name(name)) return "the header " + name;
  }
  const auto query_start = endpoint.url.find('?');
  if (query_start == std::string::npos) return "";
  for (const auto parameter : split(std::string_view(endpoint.url).substr(query_start + 1), '&')) {
    const auto name = parameter.substr(0, parameter.find('='));
    if (is_credential_name(name)) return "the query parameter " + quote(name);
  }
  return "";
}

// A proxy's login is sent before any TLS with the server. On loopback it does not leave the machine.
bool has_cleartext_proxy_login(const std::string& proxy) {
  const auto userinfo_end = proxy.find('@');
  if (userinfo_end == std::string::npos || to_lowercase(proxy).starts_with("https:")) return false;
  const auto address = to_lowercase(proxy.substr(userinfo_end + 1));
  const auto host = address.substr(0, address.find_first_of(":/"));
  const bool is_loopback =
      address.starts_with("[::1]") || host == "localhost" ||
      (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
  return !is_loopback;
}

}  // namespace

std::optional<CleartextCredential> find_cleartext_credential(const Endpoint& endpoint) {
  if (endpoint.tls_off) return std::nullopt;
  if (endpoint.url.starts_with("http:")) {
    if (const auto credential = describe_request_credential(endpoint); !credential.empty())
      return CleartextCredential{"url", credential + " would travel in the clear",
                                 "use https://, or say `tls: off`"};
  }
  if (!has_cleartext_proxy_login(endpoint.proxy)) return std::nullopt;
  return CleartextCredential{"proxy", "the proxy's password would travel in the clear",
                             "use an https:// proxy, or say `tls: off`"};
}

Status check_credentials_encrypted(const Endpoint& endpoint) {
  const auto credential = find_cleartext_credential(endpoint);
  if (!credential) return {};
  return make_transient_error(Code::configuration, credential->problem + "; " + credential->remedy);
}

}  // namespace waybill
