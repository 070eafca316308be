#include <algorithm>

#include "gateway/config/sections/sections.hpp"
#include "gateway/model/endpoint_security.hpp"

namespace waybill::config {
namespace {

Status check_header_name(const std::string& name) {
  // RFC 9110, section 5.6.2.
  const auto is_token_char = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("!#$%&'*+-.^_`|~").contains(static_cast<char>(c));
  };
  if (name.empty() || !std::ranges::all_of(name, is_token_char)) {
    return make_config_error("this is not a header's name", "use letters, digits and hyphens");
  }
  constexpr std::array reserved_headers{
      "content-",         "as2-",       "waybill-",   "disposition-notification-",
      "expect",           "connection", "message-id", "receipt-delivery-option",
      "transfer-encoding"};
  const auto lowercase_name = to_lowercase(name);
  const auto matches_reserved = [&](std::string_view reserved) {
    return reserved.ends_with('-') ? lowercase_name.starts_with(reserved) : lowercase_name == reserved;
  };
  if (std::ranges::any_of(reserved_headers, matches_reserved))
    return make_config_error("Waybill writes this header itself", "remove it");
  return {};
}

void read_headers(Reader& reader, Fields& headers) {
  for (const auto& name : reader.list_keys()) {
    if (const auto valid = check_header_name(name); !valid) {
      // Not reported at the key: in {Name:value}, the key also contains the secret value.
      reader.report_error(name.contains(':') ? "" : name, valid.error());
    } else if (std::string value; reader.read_secret(name, value)) {
      headers.add(name, std::move(value));
    }
  }
  reader.ignore_unknown_keys();
}

}  // namespace

bool read_transport(Reader& reader, Transport& transport) {
  std::string transport_name;
  reader.require_key("transport", "give one of " + join_enum_names<Transport>());
  if (!reader.read_string("transport", transport_name,
                          make_choice_validator(list_enum_choices<Transport>()))) {
    reader.ignore_unknown_keys();
    return false;
  }
  transport = *parse_enum<Transport>(transport_name);
  return true;
}

bool read_endpoint(Reader& reader, Endpoint& endpoint, const StringList& schemes,
                   std::string_view cleartext_scheme, std::string_view alternative_credential_key) {
  reader.require_key("url", "give the address of the partner's server");
  reader.read_string("url", endpoint.url, make_url_validator(schemes));
  std::string tls = "required";
  reader.read_string("tls", tls, validate_tls_mode);
  if (tls != "off" && endpoint.url.starts_with(std::string(cleartext_scheme) + ':')) {
    reader.report_error("url", "documents and passwords would travel in the clear",
                        "use " + schemes.front() + "://, or say `tls: off`");
  }
  read_trusted_roots(reader, "trust", endpoint.trusted_certificates);
  reader.allow_keys({"user", "password"});
  if (reader.has_key("user") || reader.has_key("password"))
    endpoint.credentials = read_credentials(reader, alternative_credential_key);
  reader.read_duration("timeout", endpoint.timeout);
  endpoint.tls_off = tls == "off";
  return endpoint.tls_off;
}

void read_http_options(Reader& reader, Endpoint& endpoint) {
  reader.read_secret("bearer_token", endpoint.bearer_token);
  reader.read_section("client_certificate",
                      [&](Reader& pair_reader) { endpoint.client_certificate = read_key_pair(pair_reader); });
  reader.read_section("headers",
                      [&](Reader& headers_reader) { read_headers(headers_reader, endpoint.headers); });
  reader.read_secret("proxy", endpoint.proxy, validate_proxy_url,
                     [](std::string_view url) { return url.contains('@'); });
  const std::array authorizations{endpoint.credentials.has_value(), !endpoint.bearer_token.empty(),
                                  endpoint.headers.find("Authorization").has_value()};
  if (std::ranges::count(authorizations, true) > 1) {
    reader.report_error("", "a request can carry only one authorization",
                        "keep one of `user`, `bearer_token` and an Authorization header");
  }
  // A stored revision must load. The senders check its endpoints before each transfer.
  if (reader.get_context().is_stored_revision) return;
  if (const auto credential = find_cleartext_credential(endpoint))
    reader.report_error(credential->key, credential->problem, credential->remedy);
}

}  // namespace waybill::config
