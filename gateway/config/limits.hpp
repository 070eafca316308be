#pragma once

#include "gateway/base/limits.hpp"

// The limits of the configuration files.
namespace waybill::limits {

// The deepest valid key is at depth 6; the limit bounds the parsers' stack usage.
inline constexpr std::size_t max_config_depth = 32;
// Bounds the output when one mistake is repeated for every partner.
inline constexpr std::size_t max_config_diagnostics = 1000;
// For a certificate, key or schema file. The system's CA bundle is about 256 KiB.
inline constexpr std::size_t max_config_file_bytes = 8 * mib;
// Chain building compares every pair. The system's CA bundle has about 150 certificates.
inline constexpr std::size_t max_certificates_per_file = 1000;
// NIST SP 800-131A allows no less than 112 bits of security.
inline constexpr int min_rsa_bits = 2048;
inline constexpr int min_curve_bits = 224;
// Each connection uses a socket, and a buffer at both ends.
inline constexpr int max_partner_connections = 1000;

}  // namespace waybill::limits
