#pragma once

#include "gateway/interfaces/payload_store.hpp"
#include "gateway/model/payload_settings.hpp"

namespace waybill::curl {

// Stores large blobs as objects in a bucket. A new blob stays in `spool` while it is processed, and is
// uploaded only if a commit will reference it.
std::unique_ptr<PayloadStore> make_s3_store(Bucket bucket, std::unique_ptr<PayloadStore> spool);

}  // namespace waybill::curl
