#pragma once

#include "gateway/engine/monitoring/partner_test.hpp"
#include "gateway/engine/trading_index.hpp"

// Converts server responses and configuration into the steps of a partner test. TestStep::subject is left
// empty.
namespace waybill::engine {

using TestSteps = std::vector<TestStep>;

// Derives the name lookup, connection, TLS and login steps from one connection attempt.
TestSteps diagnose_connection(const Endpoint& endpoint, bool is_encrypted, const Status& connection_status);
// Derives steps from the `status` of a GET. `anonymous_status` is that of a GET without credentials; nullopt
// if none are configured.
TestSteps diagnose_http_status(const Endpoint& endpoint, int status, std::optional<int> anonymous_status);
TestSteps diagnose_certificates(const ResolvedAgreement& route, bool needs_host_certificate,
                                bool needs_partner_certificate, Time now);
// Suggests a fix for a test document that failed with `failure`.
std::string suggest_fix(const Error& failure);

}  // namespace waybill::engine
