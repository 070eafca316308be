#pragma once

#include "gateway/interfaces/payload_store.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::cli {

// Opens the directory or the S3 bucket that the `payloads` setting specifies.
Result<std::unique_ptr<PayloadStore>> open_configured_payload_store(const NodeSettings& settings);

}  // namespace waybill::cli
