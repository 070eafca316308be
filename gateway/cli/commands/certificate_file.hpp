#pragma once

#include "protocols/cms/keys.hpp"

namespace waybill::cli {

// Loads the end-entity certificate from a file in any format that trading.yaml accepts.
Result<cms::Certificate> load_certificate_file(const std::string& file, const std::string& password);

}  // namespace waybill::cli
