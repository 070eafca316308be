#pragma once

#include "gateway/base/limits.hpp"

// Limits of outbound libcurl connections.
namespace waybill::limits {

// Covers DNS, TCP and TLS together, and allows for several lost packets. A shorter `timeout` takes
// precedence.
inline constexpr std::chrono::seconds outbound_connect_timeout{30};
// Far below the rate of any real link. A slower transfer consumes its `timeout` as an idle one does.
inline constexpr std::size_t min_outbound_bytes_per_second = 1024;
// Each idle handle holds three descriptors and its TLS state.
inline constexpr std::size_t max_idle_outbound_connections = 256;
// Below the minute after which many servers and load balancers drop an idle connection.
inline constexpr std::chrono::seconds outbound_idle_timeout{50};

}  // namespace waybill::limits
