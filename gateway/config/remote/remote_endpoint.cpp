#include "gateway/config/remote/remote_endpoint.hpp"

namespace waybill::config {

bool read_tls_server(Reader& reader, Endpoint& endpoint, const StringList& schemes,
                     std::string_view alternative_credential_key) {
  const bool allows_cleartext = read_endpoint(reader, endpoint, schemes, {}, alternative_credential_key);
  if (allows_cleartext && split(endpoint.url, ':').front().ends_with('s'))
    reader.report_error("tls", "this URL's scheme always uses TLS",
                        "remove `tls: off`, or the s from the scheme");
  if (endpoint.url.find_first_of("?#;") != std::string::npos)
    reader.report_error("url", "this URL cannot have a query or options",
                        "write ? as %3F, # as %23 and ; as %3B");
  reader.read_section("client_certificate",
                      [&](Reader& pair_reader) { endpoint.client_certificate = read_key_pair(pair_reader); });
  return allows_cleartext;
}

void read_poll_settings(Reader& reader, ReceiveSettings& receive, PostProcessAction& post_process_action,
                        std::string& move_to, const Validator& move_to_validator) {
  reader.read_duration("every", receive.poll_interval, std::chrono::milliseconds(100));
  reader.read_enum("after", post_process_action);
  reader.read_string("move_to", move_to, move_to_validator);
  if (post_process_action == PostProcessAction::move) {
    reader.require_key("move_to", "name the directory to move to");
  } else if (reader.has_key("move_to")) {
    reader.report_error("move_to", "nothing is moved", "add `after: move`, or remove this key");
  }
}

std::string read_secret_file(Reader& reader, std::string_view key, const Validator& load) {
  const auto raw_value = reader.read_raw(key);
  if (!raw_value) return "";
  const bool is_reference = is_secret_reference(*raw_value);
  const auto bytes = is_reference ? reader.resolve_secret(key, *raw_value) : reader.read_file_contents(key);
  if (!bytes) return "";
  const bool skips_validation = reader.get_context().is_stored_revision ||
                                (is_reference && reader.get_context().secret_resolver == nullptr);
  const auto secret = skips_validation ? *bytes : load(*bytes);
  if (secret) {
    reader.write_canonical_secret(key, *secret);
  } else {
    reader.report_error(key, secret.error());
  }
  return secret.value_or("");
}

}  // namespace waybill::config
