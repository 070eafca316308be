#pragma once

#include "gateway/engine/context.hpp"

// Payloads that are too large for a broker. Each is a conversation, so audit and retention apply to it.
namespace waybill::engine {

struct UploadResult {
  // The value for a message's payloadUrl.
  std::string url;
  std::uint64_t size = 0;
  std::string sha256;
};

Result<UploadResult> store_upload(Context& context, Source& body);
// Resolves only uploads, so that a bus client cannot have other stored documents sent to a partner.
Result<Stream> find_upload(Context& context, const std::string& url);

}  // namespace waybill::engine
