#pragma once

#include "db/sql/pool.hpp"
#include "gateway/interfaces/bridge_receipts.hpp"

namespace waybill::db {

// The PostgreSQL implementation of BridgeReceipts. `pool` must outlive it.
std::unique_ptr<BridgeReceipts> make_bridge_receipts(Pool& pool);

}  // namespace waybill::db
