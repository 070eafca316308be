#include <algorithm>

#include "gateway/config/pki/encoding.hpp"
#include "gateway/config/remote/remote.hpp"
#include "gateway/config/remote/remote_endpoint.hpp"
#include "gateway/model/file_names.hpp"

namespace waybill::config {
namespace {

// Accepts a line of a .pub file, of known_hosts, or of the output of ssh-keyscan or ssh-keygen -l.
Result<std::string> validate_ssh_host_key(std::string_view text) {
  constexpr std::size_t fingerprint_chars = 50;
  auto tokens = split(text, ' ');
  std::erase(tokens, "");
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const auto fingerprint = tokens[index].substr(0, tokens[index].find('='));
    if (fingerprint.starts_with("SHA256:") && fingerprint.size() == fingerprint_chars)
      return std::string(fingerprint);
    // A key starts with its type, after four bytes of length.
    const auto key = index > 0 ? from_base64(tokens[index]).value_or("") : "";
    if (key.size() > 4 && key.substr(4).starts_with(tokens[index - 1]))
      return std::string(tokens[index - 1]).append(" ").append(tokens[index]);
  }
  return make_config_error("this is not an SSH host key",
                           "give a line of `ssh-keyscan HOST`, or a SHA256: fingerprint");
}

Result<std::string> validate_ssh_private_key(std::string_view file) {
  const auto start = file.find("-----BEGIN ");
  if (start == std::string_view::npos || !file.contains("PRIVATE KEY-----")) {
    return make_config_error("this is not a private key in OpenSSH's form or in PEM",
                             "name the file without .pub, or export a PuTTY key for OpenSSH");
  }
  std::string key(trim(file.substr(start)));
  std::erase(key, '\r');
  return key + '\n';
}

void read_sftp_server(Reader& reader, Endpoint& endpoint, SshSettings& ssh) {
  reader.require_key("url", "give the address of the partner's server");
  reader.read_string("url", endpoint.url, make_url_validator({"sftp"}));
  reader.read_duration("timeout", endpoint.timeout);
  endpoint.credentials = read_credentials(reader, "key");
  ssh.key = read_secret_file(reader, "key", validate_ssh_private_key);
  reader.read_secret("key_password", ssh.key_password);
  if (reader.has_key("key") && reader.has_key("password"))
    reader.report_error("password", "the login is by key", "for an encrypted key, write `key_password`");
  if (!reader.has_key("key") && reader.has_key("key_password"))
    reader.report_error("key_password", "there is no `key`", "write `password`");

  const auto* remedy = "give a line of `ssh-keyscan HOST` that the partner has confirmed";
  if (!reader.has_list("host_key")) {
    reader.require_key("host_key", remedy);
    reader.read_string("host_key", ssh.host_keys.emplace_back(), validate_ssh_host_key);
  } else if (reader.read_string_set("host_key", ssh.host_keys, validate_ssh_host_key) &&
             ssh.host_keys.empty()) {
    reader.report_error("host_key", "no key is pinned", remedy);
  }
}

Result<std::string> validate_marker_suffix(std::string_view text) {
  constexpr std::size_t max_chars = 16;
  if (!text.empty() && text.size() <= max_chars && is_valid_name("a" + std::string(text)))
    return std::string(text);
  return make_config_error(quote(text) + " cannot end a file's name",
                           "give up to 16 letters, digits and dots, like .ok");
}

Result<std::string> validate_name_mask(std::string_view text) {
  WB_TRY(expand_mask(text, {}));
  return std::string(text);
}

Result<std::string> validate_name_pattern(std::string_view text) {
  if (!text.empty() && !text.contains('/')) return std::string(text);
  return make_config_error("a pattern is for the names in one directory",
                           "write it like \"*.xml\", and put the directory in `url`");
}

Result<std::string> validate_move_directory(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  if (text.starts_with("./")) text.remove_prefix(2);
  if (!text.empty() && !text.starts_with('/') && text != ".") return std::string(text);
  return make_config_error("this must be another directory, starting from the polled one",
                           "write it like done or ../archive");
}

FileTransferSettings read_file_transfer_settings(Reader& reader, Transport transport, Endpoint& endpoint) {
  FileTransferSettings settings;
  if (transport == Transport::sftp) {
    read_sftp_server(reader, endpoint, settings.ssh);
  } else {
    settings.allow_cleartext = read_tls_server(reader, endpoint, {"ftp", "ftps"});
  }
  reader.read_string("marker", settings.marker_suffix, validate_marker_suffix);
  return settings;
}

void read_pgp_options(Reader& reader, PgpOptions& pgp, const AgreementParties& parties) {
  // Written explicitly, since a section that has only defaults would not be stored.
  reader.write_canonical("sign", "true");
  reader.read_bool("sign", pgp.sign);
  reader.read_bool("encrypt", pgp.encrypt);
  reader.read_bool("armor", pgp.armor);
  if (pgp.sign) require_pgp_key(reader, "sign", parties.host);
  if (pgp.encrypt) require_pgp_key(reader, "encrypt", parties.partner);
  if (!pgp.sign && !pgp.encrypt) reader.report_error("", "this neither signs nor encrypts", "remove `pgp`");
}

}  // namespace

void read_file_send(Reader& reader, SendSettings& send, const AgreementParties& parties) {
  auto settings = read_file_transfer_settings(reader, send.transport, send.endpoint);
  disable_smime_options(reader, send);
  reader.read_string("file_name", settings.name_mask, validate_name_mask);
  reader.read_bool("temporary_name", settings.use_temporary_name);
  reader.read_enum("if_exists", settings.if_exists);
  reader.read_section(
      "pgp", [&](Reader& pgp_reader) { read_pgp_options(pgp_reader, settings.pgp.emplace(), parties); });
  if (reader.has_key("pgp") && !settings.pgp)
    reader.report_error("pgp", "this is empty, and files would go unprotected",
                        "write `pgp: {sign: true, encrypt: true}`");
  send.file_transfer = std::make_shared<FileTransferSettings>(std::move(settings));
}

void read_file_receive(Reader& reader, ReceiveSettings& receive, const AgreementParties& parties) {
  // Each connection has its own threads.
  constexpr int max_poll_connections = 16;
  auto settings = read_file_transfer_settings(reader, receive.transport, receive.endpoint);
  read_poll_settings(reader, receive, settings.post_process, settings.move_to, validate_move_directory);
  reader.read_string("pattern", settings.pattern, validate_name_pattern);
  reader.read_duration("steady_for", settings.min_stable_duration, Duration::zero());
  reader.read_integer("connections", settings.max_connections, 1, max_poll_connections);
  receive.required_security = read_require_key(reader, {});
  if (receive.required_security.signature) require_pgp_key(reader, "require", parties.partner);
  if (receive.required_security.encryption) require_pgp_key(reader, "require", parties.host);
  receive.file_transfer = std::make_shared<FileTransferSettings>(std::move(settings));
}

}  // namespace waybill::config
