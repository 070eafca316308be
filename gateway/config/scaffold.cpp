#include "gateway/config/scaffold.hpp"

#include <fmt/core.h>

#include <boost/json/serialize.hpp>

#include "gateway/config/files.hpp"
#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/trading_file.hpp"
#include "gateway/config/validators.hpp"
#include "gateway/config/variables.hpp"

namespace waybill::config {
namespace {

constexpr std::string_view settings_template =
    R"(# One Waybill node. docs/configuration.md describes every key.
# Relative paths start at this file's directory, and "${{NAME}}" reads the environment.

# Part of every subject, as in AX.BC.{installation}.EZComm.INITIATOR.REQUEST.
installation: {installation_value}
data_dir: {data_dir}
# A private PostgreSQL under data_dir. For your own, write postgresql://user:password@host/name.
database: embedded

# Partners connect here, and can reach nothing else. To let other machines in, listen on 0.0.0.0,
# use a certificate for your public name, and set url.
public:
  listen: 127.0.0.1:{public_port}
  tls: {{certificate: tls.crt, key: tls.key}}
  # url: https://b2b.example.com:8443

# Private processes, the admin API, the console and metrics.
private:
  listen: 127.0.0.1:{private_port}
  admin_token: "{token}"

# Private processes can also use NATS, a JMS broker or plain files. See docs/bridges.md.
# bridges:
#   - {{kind: nats, url: "nats://127.0.0.1:4222"}}
#   - {{kind: directory, path: exchange}}
)";

constexpr std::string_view trading_template =
    R"(# Who trades with whom. docs/configuration.md describes every key.
# `waybill check` validates this file, and `waybill apply trading.yaml` puts it to work without a restart.

# Us. Give partners the AS2 id and {host}.crt; {host}.key stays here.
hosts:
  {host_value}:
    as2_id: {as2_id}
    keys:
      - {{certificate: {host}.crt, key: {host}.key}}

# partners:
#   globex:
#     as2_id: GLOBEX
#     certificates:
#       - {{certificate: globex.crt}}

# By default, messages are signed and encrypted both ways, and confirmed by a signed receipt.
# agreements:
#   - partner: globex
#     send:
#       transport: as2
#       url: https://globex.example/as2
#     receive:
#       - {{transport: as2}}

# A listener's messages wait for it from the moment that it is registered.
# listeners:
#   erp: {{subject: "AX.BC.{installation}.*.RESPONDER.>"}}
)";

std::string format_yaml_scalar(const std::string& text) {
  auto yaml = format_trading_yaml(boost::json::serialize(boost::json::value(escape_variables(text))));
  yaml.pop_back();
  return yaml;
}

Result<std::vector<NewFile>> generate_initial_files(const ScaffoldOptions& options) {
  const auto installation = WB_TRY(validate_installation_name(options.installation));
  const auto host = WB_TRY(validate_name(options.host));
  const auto as2_id = WB_TRY(validate_as2_id(trim(options.as2_id)));
  if (host == "tls")
    return make_config_error("a host named tls would share its files with the port", "choose another name");
  if (options.public_port != 0 && options.public_port == options.private_port) {
    return make_config_error("the public and the private port are the same", "give each a port of its own");
  }
  const auto token = WB_TRY(generate_token());
  const auto signing_key_pair = WB_TRY(generate_self_signed(as2_id));
  const auto tls_key_pair =
      WB_TRY(generate_self_signed(installation + " TLS", "DNS:localhost,IP:127.0.0.1,IP:::1"));
  const auto render_template = [&](std::string_view text) {
    return fmt::format(
        fmt::runtime(text), fmt::arg("installation", installation),
        fmt::arg("installation_value", format_yaml_scalar(installation)), fmt::arg("host", host),
        fmt::arg("host_value", format_yaml_scalar(host)), fmt::arg("as2_id", format_yaml_scalar(as2_id)),
        fmt::arg("public_port", options.public_port), fmt::arg("private_port", options.private_port),
        fmt::arg("token", token), fmt::arg("data_dir", format_yaml_scalar(options.data_dir)));
  };
  return std::vector<NewFile>{{"waybill.yaml", render_template(settings_template), private_file_mode},
                              {"trading.yaml", render_template(trading_template), private_file_mode},
                              {host + ".key", signing_key_pair.key, private_file_mode},
                              {host + ".crt", signing_key_pair.certificate, public_file_mode},
                              {"tls.key", tls_key_pair.key, private_file_mode},
                              {"tls.crt", tls_key_pair.certificate, public_file_mode}};
}

}  // namespace

Status create_scaffold(const std::filesystem::path& directory, const ScaffoldOptions& options) {
  const auto files = WB_TRY(generate_initial_files(options));
  return create_files(directory, files);
}

}  // namespace waybill::config
