#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/certificate_file.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/config/files.hpp"
#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/rotation.hpp"

namespace waybill::cli {
namespace {

Result<std::string> format_subject_alt_names(const std::vector<std::string>& servers) {
  std::vector<std::string> names;
  for (const auto& server : servers) {
    in6_addr parsed{};
    const bool is_address =
        inet_pton(server.contains(':') ? AF_INET6 : AF_INET, server.c_str(), &parsed) == 1;
    if (!is_address && !is_valid_name(server.starts_with("*.") ? server.substr(2) : server))
      return fail(Code::bad_request, quote(server) + " is neither a host name nor an IP address");
    names.push_back((is_address ? "IP:" : "DNS:") + server);
  }
  return join(names, ",");
}

Status run_cert_create(const Arguments& arguments) {
  const std::filesystem::path stem = arguments.get_string("NAME");
  const auto name = stem.filename().string();
  if (!is_valid_name(name))
    return fail(Code::bad_request,
                quote(name) + " cannot name the files; use letters, digits, '.', '_' and '-'");
  const auto servers = arguments.get_all("--tls");
  const auto subject_alt_names = WB_TRY(format_subject_alt_names(servers));
  const auto key_pair = WB_TRY(config::generate_self_signed(
      arguments.get_string("--common-name", servers.empty() ? name : servers.front()), subject_alt_names));
  WB_TRY(config::create_files(stem.has_parent_path() ? stem.parent_path() : ".",
                              {{name + ".key", key_pair.key, config::private_file_mode},
                               {name + ".crt", key_pair.certificate, config::public_file_mode}}));
  const auto certificate = WB_TRY(cms::Certificate::from_pem(key_pair.certificate));
  print_line(fmt::format(
      "Wrote {0}.crt and {0}.key: {1}, until {2}.\nGive your partners {0}.crt, and never the key.",
      stem.string(), certificate.get_description(), format_date(certificate.get_not_after())));
  return {};
}

Result<json::object> describe_certificate_files(const Arguments& arguments) {
  json::array certificates;
  for (const auto& file : arguments.get_all("FILE")) {
    const auto certificate = WB_TRY(load_certificate_file(file, arguments.get_string("--password")));
    certificates.push_back(json::object{{"use", "file"},
                                        {"owner", escape_unprintable(file)},
                                        {"description", certificate.get_description()},
                                        {"notBefore", format_time(certificate.get_not_before())},
                                        {"expiresAt", format_time(certificate.get_not_after())}});
  }
  return json::object{{"certificates", std::move(certificates)}};
}

Status run_cert_show(const Arguments& arguments) {
  const client::Call list_call{.path = "/v1/certificates"};
  const auto response =
      WB_TRY(arguments.has("FILE") ? describe_certificate_files(arguments) : call_api(arguments, list_call));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"USE", "OF", "FROM", "UNTIL", "LEFT", "CERTIFICATE"}};
  for (const json::object& entry : get_objects(response, "certificates")) {
    const auto valid_from =
        WB_TRY(parse_time(get_string(entry, entry.contains("from") ? "from" : "notBefore")));
    const auto valid_until = WB_TRY(parse_time(get_string(entry, "expiresAt")));
    const auto remaining_text =
        valid_until < get_wall_time()
            ? "expired"
            : fmt::format("{}d", (valid_until - get_wall_time()) / std::chrono::days(1));
    rows.push_back({get_string(entry, "use"), get_string(entry, "owner"), format_date(valid_from),
                    format_date(valid_until),
                    remaining_text + (get_string(entry, "hasSuccessor") == "true" ? ", succeeded" : ""),
                    get_string(entry, "description")});
  }
  print_table(rows);
  return {};
}

Status run_cert_rotate(const Arguments& arguments) {
  // Partners need time to install the new certificate.
  constexpr std::chrono::days notice_period{30};
  Time valid_from = std::chrono::floor<std::chrono::days>(get_wall_time()) + notice_period;
  if (arguments.has("--from")) valid_from = WB_TRY(parse_time(arguments.get_string("--from")));
  const auto trading_path =
      arguments.get_string("--file", (get_settings_path(arguments).parent_path() / "trading.yaml").string());
  const auto certificate_path =
      WB_TRY(config::add_next_key(trading_path, arguments.get_string("HOST"), valid_from)).string();
  print_line(
      fmt::format("Wrote {} and its key, and listed them in {}. Next:", certificate_path, trading_path));
  print_line(fmt::format("  1. Run `waybill apply {}`. From then on both keys decrypt.", trading_path));
  print_line(fmt::format("  2. Give {} to your partners before {}, when it starts to sign.", certificate_path,
                         format_date(valid_from)));
  print_line("  3. Remove the old key once no partner encrypts to it.");
  return {};
}

}  // namespace

void add_cert_commands(Commands& commands) {
  commands.push_back({"cert", "Create, show and rotate certificates"});
  commands.push_back(
      {"cert create",
       "Make a key and a self-signed certificate",
       {{.names = "NAME", .help = "Writes NAME.crt and NAME.key, and overwrites neither", .required = true},
        {"--common-name", "TEXT", "Whom it names; NAME by default"},
        {.names = "--tls",
         .value_name = "HOST",
         .help = "Make it a TLS server's, for this name or address",
         .is_repeatable = true}},
       run_cert_create});
  commands.push_back({"cert show",
                      "List the running gateway's certificates, or those in files",
                      {{.names = "FILE", .help = "PEM, DER, PKCS#7 or PKCS#12", .is_repeatable = true},
                       {"--password", "TEXT", "For a PKCS#12 file"},
                       make_json_option()},
                      run_cert_show});
  commands.push_back({"cert rotate",
                      "Make a host's next key, and list it in trading.yaml",
                      {{.names = "HOST", .help = "As in trading.yaml", .required = true},
                       {"--from", "DATE", "When it starts to sign; in 30 days by default"},
                       {"--file", "FILE", "The trading.yaml; the one beside waybill.yaml by default"}},
                      run_cert_rotate});
}

}  // namespace waybill::cli
