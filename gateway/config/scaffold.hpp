#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "gateway/base/result.hpp"

namespace waybill::config {

struct ScaffoldOptions {
  std::string installation = "BC-ACME";
  std::string host = "acme";
  std::string as2_id = "ACME";
  // 0 selects an ephemeral port.
  std::uint16_t public_port = 8443;
  std::uint16_t private_port = 8080;
  std::string data_dir = "data";
};

// Writes a gateway's initial files: waybill.yaml with a new admin token, trading.yaml, HOST.key, HOST.crt,
// tls.key and tls.crt. Creates `directory` if necessary, and writes nothing if one of the files exists.
Status create_scaffold(const std::filesystem::path& directory, const ScaffoldOptions& options);

}  // namespace waybill::config
