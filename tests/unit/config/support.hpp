#pragma once

#include <gtest/gtest.h>

#include <fstream>

#include "gateway/base/id.hpp"
#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/trading_file.hpp"

namespace waybill::config {

// A temporary directory with acme.crt, acme.key, globex.crt and globex.key. The destructor removes it.
class ConfigDirectory {
 public:
  ConfigDirectory() {
    static const auto acme = generate_self_signed("acme").value();
    static const auto globex = generate_self_signed("globex").value();
    std::filesystem::create_directory(path);
    write("acme.crt", acme.certificate);
    write("acme.key", acme.key);
    write("globex.crt", globex.certificate);
    write("globex.key", globex.key);
  }
  ConfigDirectory(const ConfigDirectory&) = delete;
  ~ConfigDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path write(const std::string& name, std::string_view contents) const {
    std::ofstream(path / name, std::ios::binary) << contents;
    return path / name;
  }

  Validated<std::string> bundle(std::string_view yaml) const {
    return bundle_trading(write("trading.yaml", yaml), {});
  }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("waybill-" + Id::make().text());
};

template <typename T>
std::string format_diagnostics(const Validated<T>& validated) {
  std::string text;
  for (const auto& diagnostic : validated ? std::vector<Diagnostic>() : validated.error())
    text += diagnostic.format() + '\n';
  return text;
}

template <typename T>
T get_value_or_throw(Validated<T> validated) {
  if (!validated) throw std::runtime_error(format_diagnostics(validated));
  return *std::move(validated);
}

inline Validated<TradingDocument> parse_on_gateway(std::string_view text,
                                                   const Secrets& stored_secrets = {}) {
  const auto make_reference = [](std::string_view secret) {
    return "secret:" + to_hex(std::to_string(std::hash<std::string_view>()(secret)));
  };
  return read_trading(text, {make_reference, &stored_secrets}, {});
}

// Bundles `yaml` as the CLI does and parses the bundle as the gateway does, like `waybill apply`.
inline TradingDocument bundle_and_parse(const ConfigDirectory& config_directory, std::string_view yaml,
                                        const Secrets& stored_secrets = {}) {
  return get_value_or_throw(
      parse_on_gateway(get_value_or_throw(config_directory.bundle(yaml)), stored_secrets));
}

inline constexpr std::string_view parties_yaml = R"(hosts:
  acme: {as2_id: ACME, keys: [{certificate: acme.crt, key: acme.key}]}
partners:
  globex: {as2_id: GLOBEX, certificates: [{certificate: globex.crt}], login: {user: globex, password: hunter2}}
  bare: {as2_id: BARE}
)";

inline std::string make_agreements_yaml(std::string_view list) {
  return std::string(parties_yaml).append("agreements: [").append(list).append("]\n");
}

inline std::string make_send_yaml(std::string_view keys) {
  return make_agreements_yaml("{partner: globex, send: {transport: as2, url: 'https://globex.example/as2', " +
                              std::string(keys) + "}}");
}

}  // namespace waybill::config
