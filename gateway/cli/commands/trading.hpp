#pragma once

#include "gateway/cli/commands/api_client.hpp"

namespace waybill::cli {

// Validates a trading file, inlines the files that it references, and returns the PUT /v1/trading request.
Result<client::Call> make_apply_trading_call(const std::filesystem::path& file);

}  // namespace waybill::cli
