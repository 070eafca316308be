#pragma once

#include "gateway/interfaces/accounts.hpp"
#include "gateway/interfaces/reports.hpp"

namespace waybill::db {

class Pool;

// Factories for the PostgreSQL stores of accounts and reports. `pool` must outlive the result.
std::unique_ptr<AccountStore> make_account_store(Pool& pool, const std::string& audit_key);
std::unique_ptr<ReportStore> make_report_store(Pool& pool);

}  // namespace waybill::db
