#pragma once

#include "gateway/interfaces/transfer_stores.hpp"

namespace waybill::db {

class Pool;

// Factories for the PostgreSQL stores of polling state and upload progress. `pool` must outlive the result.
std::unique_ptr<PollStore> make_poll_store(Pool& pool);
std::unique_ptr<UploadStore> make_upload_store(Pool& pool);

}  // namespace waybill::db
