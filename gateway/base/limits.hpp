#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

// Limits shared between modules, with their reasons. docs/limits.md lists the user-visible ones.
namespace waybill::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

// Far above any business document; also stops a small compressed message from filling the disk.
inline constexpr std::uint64_t max_document_bytes = 16 * gib;
// Up to this size, a payload is cheaper in a database row than in a file that needs its own fsync.
inline constexpr std::size_t max_inline_blob_bytes = 256 * kib;
// The chunk size of streams: amortises system calls and fits in the CPU cache.
inline constexpr std::size_t chunk_bytes = 128 * kib;

// Rendezvous's own limits.
inline constexpr std::size_t max_subject_chars = 255;
inline constexpr std::size_t max_subject_element_chars = 252;
// Names of listeners, workers, hosts and partners; RFC 4130 gives AS2 names the same length.
inline constexpr std::size_t max_name_chars = 128;
// The longest header line of RFC 5322, so that any Message-ID can be a transactionID.
inline constexpr std::size_t max_transaction_id_chars = 998;
// Fields are sent as headers, and are held in memory for each message of a pull.
inline constexpr std::size_t max_fields_bytes = 16 * kib;

// Fits `max_fields_bytes` in a percent-encoded query.
inline constexpr std::size_t max_http_header_bytes = 64 * kib;
// A JSON request of the private API: a confirmation of the largest pull fits many times.
inline constexpr std::size_t max_json_body_bytes = 1 * mib;
// A trading configuration of 20,000 partners with their certificates.
inline constexpr std::size_t max_trading_config_bytes = 64 * mib;

// These bound the memory of one pull response.
inline constexpr int max_pull_messages = 1000;
inline constexpr std::size_t max_pull_payload_bytes = 8 * mib;
// Proxies close connections that are idle for longer.
inline constexpr std::chrono::minutes max_pull_wait{5};
// Keeps sums of times and durations far from overflow.
inline constexpr std::chrono::days max_duration{3650};

// Rendezvous's defaults for distributed queues and reliable delivery.
inline constexpr std::chrono::milliseconds heartbeat_interval{1000};
inline constexpr std::chrono::milliseconds heartbeat_timeout{3500};

}  // namespace waybill::limits
