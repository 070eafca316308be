#pragma once

#include "gateway/base/limits.hpp"

// The client library's fixed limits, each with its reason.
namespace waybill::limits {

// Backoff range: reconnects quickly after a gateway restart, without flooding a gateway that stays down.
inline constexpr std::chrono::milliseconds min_client_reconnect_delay{50};
inline constexpr std::chrono::milliseconds max_client_reconnect_delay{2000};
// An idle listener costs three calls a minute, and stays under the idle limits of proxies.
inline constexpr std::chrono::seconds client_pull_timeout{20};
// How long a stopping listener retries its last confirmations, and a sender flushes an in-memory ledger.
inline constexpr std::chrono::seconds client_shutdown_timeout{10};
// How many late-confirmed messages are tracked to suppress redelivery: many times the maximum pull size.
inline constexpr std::size_t max_late_confirmations = 10'000;
// Keeps a batch of rejections far below the API's limit for a JSON body.
inline constexpr std::size_t max_rejection_reason_bytes = 1000;
// A ledger is compacted once settled records make up more than half of it and at least this many bytes.
inline constexpr std::uint64_t min_ledger_garbage_bytes = 4 * mib;
// The capacity of an in-memory ledger when SenderOptions::capacity_bytes is not set.
inline constexpr std::uint64_t default_memory_ledger_bytes = 256 * mib;

}  // namespace waybill::limits
