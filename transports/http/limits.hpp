#pragma once

#include "gateway/base/limits.hpp"
#include "gateway/base/time.hpp"

// Resource limits and timeouts of the HTTP server.
namespace waybill::limits {

// Allows for the largest document being base64-encoded twice: inside a signature and around the envelope.
inline constexpr std::uint64_t max_http_body_bytes = 2 * max_document_bytes;
// Each header or parameter costs far more memory than its bytes.
inline constexpr std::size_t max_http_header_count = 256;
inline constexpr std::size_t max_http_query_parameter_count = 1024;

// A body of up to this size is read before its handler takes a thread.
inline constexpr std::size_t max_http_buffered_body_bytes = 256 * kib;
// Any connection may buffer this much; only so many at once may buffer more, and the rest stream.
inline constexpr std::size_t max_http_small_body_bytes = 32 * kib;
inline constexpr std::size_t max_http_buffered_body_count = 256;

// Handlers block on commits, and a group commit takes all queued requests, so more threads give larger
// batches.
inline constexpr std::size_t max_http_handler_threads = 64;
// These threads write large responses. A thread is occupied only while the client is accepting bytes.
inline constexpr std::size_t max_http_sender_threads = 16;

// For each port.
struct HttpServer {
  // With their headers and small bodies, a few hundred MiB at the worst.
  std::size_t max_connections = 4096;
  // Each streamed body holds a thread and its buffers.
  std::size_t max_uploads = 128;
  // For the TLS handshake and the first byte, and again for the rest of the headers.
  Duration header_timeout = std::chrono::seconds(20);
  // Longer than the idle timeouts of clients and load balancers, so that they close the connection first.
  Duration idle_timeout = std::chrono::seconds(75);
  // While a body is transferred: the maximum time without progress, and the minimum transfer rate.
  Duration io_timeout = std::chrono::seconds(60);
  std::size_t min_bytes_per_second = 2 * kib;
  // Closing a socket with unread input would reset it and lose the response, so input is discarded for this
  // long.
  Duration linger_timeout = std::chrono::seconds(10);
};

}  // namespace waybill::limits
