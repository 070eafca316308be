#include "gateway/config/limits.hpp"
#include "gateway/config/remote/remote.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

// An algorithm, or `none`.
template <typename Enum>
void read_algorithm(Reader& reader, std::string_view key, std::optional<Enum>& target,
                    std::map<std::string, std::string> synonyms) {
  auto choices = list_enum_choices<Enum>();
  choices.emplace_back("none");
  const std::string default_name(to_string(*target));
  synonyms.insert({{"false", "none"}, {"true", default_name}});
  auto algorithm_name = default_name;
  reader.read_string(key, algorithm_name, [&](std::string_view input) -> Result<std::string> {
    auto validated = make_choice_validator(choices, synonyms)(input);
    const auto lowercase_input = to_lowercase(input);
    if (!validated && (lowercase_input.contains("md5") || lowercase_input.starts_with("rc2") ||
                       lowercase_input.starts_with("des"))) {
      return make_config_error(quote(input) + " is broken, and is refused",
                               "agree on " + default_name + " with the partner");
    }
    return validated;
  });
  target = parse_enum<Enum>(algorithm_name);
}

void read_retry(Reader& reader, RetryPolicy& retry) {
  read_backoff(reader, retry.initial_delay, retry.max_delay);
  reader.read_duration("give_up_after", retry.max_retry_duration, Duration::zero());
}

}  // namespace

void read_smime_options(Reader& reader, SendSettings& send, const AgreementParties& parties) {
  auto& smime_options = send.smime;
  read_algorithm(reader, "sign", smime_options.sign, {});
  reader.read_enum("signature_padding", smime_options.signature_padding);
  read_algorithm(reader, "encrypt", smime_options.encrypt,
                 {{"aes128", "aes128-cbc"},
                  {"aes192", "aes192-cbc"},
                  {"aes256", "aes256-cbc"},
                  {"des3", "3des"},
                  {"desede3cbc", "3des"}});
  reader.read_enum("key_transport", smime_options.key_transport);
  reader.read_enum("compress", smime_options.compress,
                   make_choice_validator(list_enum_choices<Compression>(), {{"true", "before-signing"},
                                                                            {"yes", "before-signing"},
                                                                            {"on", "before-signing"},
                                                                            {"no", "false"},
                                                                            {"off", "false"},
                                                                            {"none", "false"}}));
  const bool is_email = send.transport == Transport::email;
  reader.read_enum(
      "receipt", send.mdn_mode,
      make_choice_validator(is_email ? StringList{"async", "none"} : list_enum_choices<MdnMode>()));
  reader.read_bool("signed_receipt", send.request_signed_mdn);
  reader.read_duration("receipt_timeout", send.mdn_timeout);

  if (smime_options.sign) require_host_key(reader, "sign", parties, KeyUse::signing, "say `sign: none`");
  if (smime_options.encrypt) {
    require_partner_certificate(reader, "encrypt", parties, KeyUse::encryption, "say `encrypt: none`");
  } else if (send.request_signed_mdn &&
             (is_email ? send.mdn_mode == MdnMode::async : send.mdn_mode != MdnMode::none)) {
    require_partner_certificate(reader, "receipt", parties, KeyUse::signing, "say `signed_receipt: false`");
  }
}

void disable_smime_options(Reader& reader, SendSettings& send) {
  send.smime = {.sign = std::nullopt, .encrypt = std::nullopt};
  send.mdn_mode = MdnMode::none;
  for (const auto* key : {"sign", "encrypt", "compress", "receipt"}) {
    if (!reader.has_key(key)) continue;
    std::string algorithm_name = "none";
    reader.read_string(key, algorithm_name, [&](std::string_view input) -> Result<std::string> {
      if (iequals(input, "none") || iequals(input, "false")) return "none";
      return make_config_error(
          "transport " + std::string(to_string(send.transport)) + " carries the bare document",
          send.transport == Transport::https ? "remove this key, or use as2"
                                             : "remove this key, or use `pgp`");
    });
  }
}

SendSettings read_send_settings(Reader& reader, const AgreementParties& parties) {
  SendSettings send;
  if (!read_transport(reader, send.transport)) return send;
  switch (send.transport) {
    case Transport::as2:
      require_identities(reader, parties, &Party::as2_id, "as2_id");
      read_endpoint(reader, send.endpoint, {"https", "http"});
      read_http_options(reader, send.endpoint);
      read_smime_options(reader, send, parties);
      break;
    case Transport::ftp:
    case Transport::sftp:
      read_file_send(reader, send, parties);
      break;
    case Transport::email:
      read_mail_send(reader, send, parties);
      break;
    case Transport::https:
      read_endpoint(reader, send.endpoint, {"https", "http"}, "http");
      read_http_options(reader, send.endpoint);
      disable_smime_options(reader, send);
      break;
  }
  reader.read_section("retry", [&](Reader& retry_reader) { read_retry(retry_reader, send.retry); });
  read_schedule(reader, send);
  // HTTP servers accept many more connections than file and mail servers, and more concurrent transfers share
  // each commit.
  if (send.transport == Transport::as2 || send.transport == Transport::https) send.max_connections = 20;
  reader.read_integer("connections", send.max_connections, 1, limits::max_partner_connections);
  return send;
}

}  // namespace waybill::config
