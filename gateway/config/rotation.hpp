#pragma once

#include <filesystem>

#include "gateway/base/time.hpp"

namespace waybill::config {

// Generates a host's next key and certificate in the directory of `trading_file`, and adds them to that file
// without changing the rest of its text. Returns the certificate's path.
Result<std::filesystem::path> add_next_key(const std::filesystem::path& trading_file, const std::string& host,
                                           Time from);

}  // namespace waybill::config
