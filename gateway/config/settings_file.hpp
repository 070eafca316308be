#pragma once

#include <filesystem>

#include "gateway/config/diagnostic.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::config {

// Reads waybill.yaml.
Validated<NodeSettings> load_settings(const std::filesystem::path& file);
// Whether a file is meant as waybill.yaml and not as trading.yaml, by its keys or else by its name.
bool is_settings_file(const std::filesystem::path& file);

}  // namespace waybill::config
