#pragma once

#include <filesystem>

#include "gateway/interfaces/payload_store.hpp"

namespace waybill::files {

// Opens the store of large blobs under `directory`, creating it if needed. Removes incomplete files left by a
// killed gateway.
Result<std::unique_ptr<PayloadStore>> open_payload_store(const std::filesystem::path& directory);

}  // namespace waybill::files
