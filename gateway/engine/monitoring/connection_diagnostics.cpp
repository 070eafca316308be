#include "gateway/engine/monitoring/connection_diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::engine {
namespace {

constexpr std::chrono::days expiry_warning_period{30};

enum class Stage { name_lookup, connection, tls, login, address };
constexpr auto get_enum_names(Stage) {
  return std::array{"name lookup", "connection", "TLS", "login", "address"};
}

struct ErrorPattern {
  // Matched against the error messages of the transports.
  std::string_view substring;
  Stage stage;
  const char* suggested_fix;
};

// The first match wins.
constexpr auto error_patterns = std::to_array<ErrorPattern>({
    {"the host name is not known", Stage::name_lookup, "check the spelling of url, and this machine's DNS"},
    {"resolve proxy", Stage::name_lookup, "check the spelling of proxy, and this machine's DNS"},
    {"listing the directory refused", Stage::address, "check the directory in url, and our right to list it"},
    {"login refused", Stage::login, "check user and password, or the key, with the partner"},
    {"is not pinned", Stage::tls, "have the partner confirm that key, and put it in host_key"},
    {"allows clear text", Stage::tls,
     "ask the partner to offer TLS, or use the scheme and port that have it"},
    {"certificate has expired", Stage::tls, "ask the partner to renew its server's TLS certificate"},
    {"certificate is not valid yet", Stage::tls, "check this machine's clock, and the partner's"},
    {"certificate not trusted", Stage::tls,
     "ask the partner for its server's TLS certificate, or its issuer's, and name that file in trust"},
    {"certificate refused", Stage::tls, "put in url a host name that the server's certificate has"},
    {"certificate required", Stage::tls,
     "agree on a TLS client certificate, and name it in client_certificate"},
    {"TLS", Stage::tls,
     "check that the scheme and the port of url belong together, and any client_certificate"},
    {"connection refused", Stage::connection,
     "check the port in url, and ask whether the partner's server is up"},
    {"connecting to", Stage::connection,
     "check url and proxy, and ask the partner to let our address through its firewall"},
    {" refused: ", Stage::address, "check the directory in url, and our rights to it"},
    {"", Stage::connection, "check that the scheme and the port of url belong together"},
});

std::string get_url_authority(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  return std::string(url.substr(0, url.find_first_of("/?")));
}

TestStep make_test_step(Stage stage, StepResult result, std::string detail, std::string suggested_fix = "") {
  return {"", std::string(to_string(stage)), result, std::move(detail), std::move(suggested_fix)};
}

TestStep diagnose_login(bool has_credentials, int status, std::optional<int> anonymous_status) {
  const auto is_auth_failure = [](int code) { return code == 401 || code == 403; };
  if (status == 407)
    return make_test_step(Stage::login, StepResult::failed, "the proxy answered 407",
                          "put its user and password in proxy");
  if (status == 401) {
    return make_test_step(Stage::login, StepResult::failed, "the server answered 401",
                          has_credentials ? "check user and password, or bearer_token, with the partner"
                                          : "ask the partner for a login, and put it in user and password");
  }
  if (status == 403) {
    return make_test_step(Stage::login, StepResult::warning, "the server answered 403 to a GET",
                          "if it refuses documents too, ask the partner to admit our login and our address");
  }
  if (!has_credentials)
    return make_test_step(Stage::login, StepResult::passed, "none is configured, and none was asked for");
  if (anonymous_status && is_auth_failure(*anonymous_status))
    return make_test_step(Stage::login, StepResult::passed, "the server takes our login");
  return make_test_step(Stage::login, StepResult::unchecked,
                        "the server checks a login only with a document");
}

TestStep diagnose_expiry(const std::string& owner_label, const cms::Certificate& certificate, Time expires_at,
                         Time now, const std::string& suggested_fix) {
  const auto expiry_text = fmt::format("{} {}", expires_at < now ? "expired on" : "lasts until",
                                       format_date(expires_at - Time::duration(1)));
  const auto result = expires_at < now                           ? StepResult::failed
                      : expires_at < now + expiry_warning_period ? StepResult::warning
                                                                 : StepResult::passed;
  return {"", "certificates", result,
          fmt::format("{} {} ({})", owner_label, expiry_text, certificate.get_description()),
          result == StepResult::passed ? "" : suggested_fix};
}

}  // namespace

TestSteps diagnose_connection(const Endpoint& endpoint, bool is_encrypted, const Status& connection_status) {
  const auto server = get_url_authority(endpoint.url);
  TestSteps steps{make_test_step(Stage::name_lookup, StepResult::passed,
                                 endpoint.proxy.empty() ? server + " is known" : "it is left to the proxy"),
                  make_test_step(Stage::connection, StepResult::passed, server + " takes connections"),
                  is_encrypted
                      ? make_test_step(Stage::tls, StepResult::passed, "the server has proved who it is")
                      : make_test_step(Stage::tls, StepResult::unchecked, "it is not used"),
                  make_test_step(Stage::login, StepResult::passed, "the server takes our login")};
  if (endpoint.url.starts_with("sftp:")) steps[2].name = "host key";
  if (!endpoint.credentials) steps.back().detail = "none is configured, and none was asked for";
  if (connection_status) return steps;
  const auto& error_text = connection_status.error().message;
  const auto* matched_pattern = std::ranges::find_if(
      error_patterns, [&](const ErrorPattern& pattern) { return error_text.contains(pattern.substring); });
  steps.push_back(make_test_step(Stage::address, StepResult::passed, ""));
  steps.resize(static_cast<std::size_t>(matched_pattern->stage) + 1);
  steps.back() = {"", steps.back().name, StepResult::failed, error_text, matched_pattern->suggested_fix};
  return steps;
}

// Servers accept documents by POST and respond to GET inconsistently, so few statuses are certain errors.
TestSteps diagnose_http_status(const Endpoint& endpoint, int status, std::optional<int> anonymous_status) {
  TestSteps steps{diagnose_login(anonymous_status.has_value(), status, anonymous_status)};
  const auto detail = fmt::format("{} answered {} to a GET", split(endpoint.url, '?').front(), status);
  if (status >= 300 && status < 400) {
    steps.push_back(make_test_step(Stage::address, StepResult::warning, detail,
                                   "documents do not follow redirects; put the final address in url"));
  } else if (status == 404) {
    steps.push_back(make_test_step(Stage::address, StepResult::warning, detail, "check the path in url"));
  } else if (status >= 502 && status <= 504) {
    steps.push_back(
        make_test_step(Stage::address, StepResult::failed, detail, "ask whether the partner's server is up"));
  }
  return steps;
}

TestSteps diagnose_certificates(const ResolvedAgreement& route, bool needs_host_certificate,
                                bool needs_partner_certificate, Time now) {
  const auto keys = route.get_unpacking_keys();
  if (!keys)
    return {{"", "certificates", StepResult::failed, keys.error().message, "replace it in trading.yaml"}};
  TestSteps steps;
  const auto signer = route.get_signing_identity(now);
  if (needs_host_certificate && signer) {
    const auto& certificate = signer->certificate;
    steps.push_back(
        diagnose_expiry("ours", certificate, certificate.get_not_after(), now,
                        fmt::format("run `waybill cert rotate {}`, and give the partner the new certificate",
                                    route.host.name)));
  }
  const auto latest_certificate =
      std::ranges::max_element(keys->trusted_certificates, {}, &smime::TrustedCertificate::until);
  if (needs_partner_certificate && latest_certificate != keys->trusted_certificates.end()) {
    steps.push_back(
        diagnose_expiry(route.partner.name + "'s", latest_certificate->certificate, latest_certificate->until,
                        now, "ask the partner for its next certificate, and add that to its certificates"));
  }
  return steps;
}

std::string suggest_fix(const Error& failure) {
  const auto message_contains = [&](std::string_view substring) {
    return failure.message.contains(substring);
  };
  const int code = std::to_underlying(failure.code);
  if (message_contains("decryption-failed"))
    return "ask the partner for its current certificate; it cannot read with ours of it";
  if (message_contains("authentication-failed") || message_contains("integrity-check-failed"))
    return "give the partner our current certificate, and check both as2_id values";
  if (message_contains("insufficient-message-security"))
    return "set sign and encrypt as the partner requires";
  if (failure.code == Code::signature)
    return "ask the partner for the certificate that it signs receipts with";
  if (code == 401) return "check user and password with the partner";
  if (code == 403) return "ask the partner to set us up, and check both as2_id values and the host's name";
  if (code == 404 || code == 405) return "check the path in url";
  return "give the partner these words; `waybill audit show` has the whole timeline";
}

}  // namespace waybill::engine
