#pragma once

#include "protocols/evidence/bundle.hpp"

// Internal to this module: the file and field names in a bundle. Bundles are kept for years, so the values
// must never change.
namespace waybill::evidence {

inline constexpr std::string_view format_name = "Waybill evidence 1";

namespace file {
inline constexpr const char* readme = "README.txt";
inline constexpr const char* summary = "summary.txt";
inline constexpr const char* timeline = "timeline.txt";
// These follow "request/" or "response/".
inline constexpr const char* metadata = "facts.txt";
inline constexpr const char* document = "document";
inline constexpr const char* encrypted_to = "encrypted-to.pem";
// `message` and `mdn` are stems, each combined with the suffixes `entity`, `signature` and `signer`.
inline constexpr const char* message = "message";
inline constexpr const char* mdn = "receipt";
inline constexpr const char* entity = ".mime";
inline constexpr const char* signature = ".p7s";
inline constexpr const char* signer = "-signer.pem";
}  // namespace file

namespace fact {
inline constexpr const char* format = "Format";
inline constexpr const char* files = "Files";
inline constexpr const char* conversation = "Conversation";
inline constexpr const char* transaction = "Transaction";
inline constexpr const char* partner = "Partner";
inline constexpr const char* transport = "Transport";
inline constexpr const char* direction = "Direction";
inline constexpr const char* message_id = "Message-ID";
inline constexpr const char* mic = "MIC";
inline constexpr const char* content_type = "Content-Type";
inline constexpr const char* sha256 = "SHA-256";
}  // namespace fact

inline constexpr const char* sent_direction = "sent";

std::string build_readme(const Bundle& bundle);

}  // namespace waybill::evidence
