#include <arpa/inet.h>

#include <algorithm>
#include <limits>

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

bool is_ip_address(int family, const std::string& text) {
  in6_addr parsed{};
  return inet_pton(family, text.c_str(), &parsed) == 1;
}

void read_listen_address(Reader& reader, ListenSettings& port) {
  std::string formatted;
  reader.read_string("listen", formatted, [&](std::string_view input) -> Result<std::string> {
    const auto colon = input.rfind(':');
    const auto port_number =
        colon == std::string_view::npos ? std::nullopt : parse_integer(input.substr(colon + 1));
    std::string address(input.substr(0, colon));
    const bool is_bracketed = address.starts_with('[') && address.ends_with(']');
    if (is_bracketed) address = address.substr(1, address.size() - 2);
    if (!port_number || *port_number < 0 || *port_number > std::numeric_limits<std::uint16_t>::max() ||
        !(is_bracketed ? is_ip_address(AF_INET6, address) : is_valid_name(address))) {
      return make_config_error(quote(input) + " is not an address with a port",
                               "write it like 127.0.0.1:8443, 0.0.0.0:8443 or \"[::1]:8443\"");
    }
    port.address = address;
    port.port = static_cast<std::uint16_t>(*port_number);
    return std::string(input);
  });
}

constexpr std::string_view pem_start = "-----BEGIN ";

// OpenSSL silently skips a PEM block whose BEGIN marker is not on its own line.
bool has_valid_pem_line_breaks(std::string_view text) {
  return std::ranges::all_of(split(strip_utf8_bom(text), '\n'), [](std::string_view line) {
    return !line.contains(pem_start) || (line.starts_with(pem_start) && !trim(line).contains("-----END"));
  });
}

// The server reads these files itself and reloads them when they change, so the settings store paths.
std::optional<std::string> read_tls_file(Reader& reader, const std::string& key,
                                         std::filesystem::path& target) {
  reader.require_key(key, "name its PEM file");
  auto bytes = reader.read_path(key, target) ? reader.read_file_contents(key) : std::nullopt;
  if (!bytes) return std::nullopt;
  if (has_utf16_bom(*bytes)) {
    reader.report_error(key, "the file is UTF-16 text", "save it as UTF-8");
  } else if (!bytes->contains(pem_start)) {
    reader.report_error(key, "a port's TLS files must be PEM",
                        "convert this one with `openssl x509`, `pkey` or `pkcs12`");
  } else if (!has_valid_pem_line_breaks(*bytes)) {
    reader.report_error(key, "in a port's TLS files, each -----BEGIN must stand on a line of its own",
                        "remove any indentation, and end the lines with LF or CRLF");
  } else {
    return bytes;
  }
  return std::nullopt;
}

TlsFiles read_tls_files(Reader& reader) {
  TlsFiles files;
  const auto certificate = read_tls_file(reader, "certificate", files.certificate);
  const auto key = read_tls_file(reader, "key", files.key);
  if (!certificate || !key) return files;
  if (const auto chain = load_chain(*certificate, ""); !chain) {
    reader.report_error("certificate", chain.error());
  } else if (key->contains("ENCRYPTED")) {
    reader.report_error("key", "a port's TLS key cannot have a password", "remove it with `openssl pkey`");
  } else if (const auto key_match = load_key(*key, "", chain->pem.front()); !key_match) {
    reader.report_error("key", key_match.error());
  } else if (!load_key(*key, "", *certificate)) {
    reader.report_error("certificate", "the file starts with an issuer",
                        "put the server's own certificate first");
  }
  return files;
}

void read_port_tls(Reader& reader, ListenSettings& port) {
  if (reader.has_section("tls")) {
    reader.read_section("tls", [&](Reader& tls_reader) { port.tls = read_tls_files(tls_reader); });
    return;
  }
  std::string mode_name;
  reader.read_string("tls", mode_name, [](std::string_view input) -> Result<std::string> {
    if (validate_tls_mode(input) == "off") return "off";
    return make_config_error(quote(input) + " is not allowed here",
                             "give {certificate: FILE, key: FILE}, or say `tls: off`");
  });
}

void read_public_port(Reader& reader, NodeSettings& settings) {
  read_listen_address(reader, settings.public_port);
  reader.require_key("tls", "give {certificate: FILE, key: FILE}, or say `tls: off`");
  read_port_tls(reader, settings.public_port);
  reader.read_string("url", settings.public_url, make_url_validator({"https", "http"}));
  while (settings.public_url.ends_with('/')) settings.public_url.pop_back();
}

void read_private_port(Reader& reader, NodeSettings& settings) {
  auto& port = settings.private_port;
  read_listen_address(reader, port);
  if (!is_loopback(port.address)) {
    reader.require_key("tls",
                       "a private port off loopback needs {certificate: FILE, key: FILE}, or `tls: off`");
  }
  read_port_tls(reader, port);
  if (port.port != 0 && port.port == settings.public_port.port &&
      port.address == settings.public_port.address) {
    reader.report_error("listen", "the public port has the same address", "give each a port of its own");
  }
  reader.require_key("admin_token", "give a long random one, such as `openssl rand -hex 32` makes");
  reader.read_secret("admin_token", settings.admin_token,
                     [](std::string_view token) { return std::string(trim(token)); });
}

}  // namespace

bool is_loopback(const std::string& address) {
  return iequals(address, "localhost") || address == "::1" ||
         (is_ip_address(AF_INET, address) && address.starts_with("127."));
}

void read_ports(Reader& reader, NodeSettings& settings) {
  settings.public_port = {"127.0.0.1", 8443};
  if (!reader.read_section("public", [&](Reader& port_reader) { read_public_port(port_reader, settings); })) {
    reader.report_error("public", "the section `public` is missing", "add it, with `listen` and `tls`");
  }
  settings.private_port = {"127.0.0.1", 8080};
  if (!reader.read_section("private",
                           [&](Reader& port_reader) { read_private_port(port_reader, settings); })) {
    reader.report_error("private", "the section `private` is missing",
                        "add it, with `listen` and `admin_token`");
  }
}

}  // namespace waybill::config
