#include "gateway/cli/payload_store_factory.hpp"

#include "gateway/model/payload_settings.hpp"
#include "transports/curl/s3/store.hpp"
#include "transports/files/payload_store.hpp"

namespace waybill::cli {

Result<std::unique_ptr<PayloadStore>> open_configured_payload_store(const NodeSettings& settings) {
  const auto& [directory, bucket] = *settings.payloads;
  auto local_store = WB_TRY(files::open_payload_store(directory));
  if (!bucket) return local_store;
  return curl::make_s3_store(*bucket, std::move(local_store));
}

}  // namespace waybill::cli
