#pragma once

#include <optional>
#include <vector>

#include "gateway/config/files.hpp"

// Translates an OpenAS2 installation into a trading.yaml with its certificates and keys.
namespace waybill::config {

struct ImportOptions {
  // The OpenAS2 installation directory, or its `config` subdirectory.
  std::filesystem::path directory;
  // These two override config.xml.
  std::optional<std::filesystem::path> key_store;
  std::optional<std::string> password;
  // The names or AS2 ids of the <partner> elements that are local hosts. If empty, they are inferred from the
  // private keys and the pollers.
  std::vector<std::string> hosts;
};

struct ImportResult {
  // trading.yaml, and the certificates and keys that it names.
  std::vector<NewFile> files;
  std::vector<std::string> hosts;
  std::size_t partner_count = 0;
  std::size_t agreement_count = 0;
  // Settings that could not be imported, or that behave differently in Waybill.
  std::vector<std::string> warnings;
};

Result<ImportResult> import_openas2(const ImportOptions& options);

}  // namespace waybill::config
