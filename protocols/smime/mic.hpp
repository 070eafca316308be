#pragma once

#include <string>

#include "gateway/model/smime_settings.hpp"

namespace waybill::smime {

// A message integrity check: the digest that an MDN reports.
struct Mic {
  Digest digest = Digest::sha256;
  std::string bytes;

  // "base64, sha256"
  std::string to_header_value() const;
  // Accepts any spelling of the digest's name.
  static std::optional<Mic> parse(std::string_view text);
  bool operator==(const Mic&) const = default;
};

// Accepts sha256, SHA-256, sha_256, sha2-256, rsa-sha256 and similar spellings.
std::optional<Digest> parse_digest(std::string_view spelling);
// Returns the name for the micalg parameter: sha1, sha-256.
std::string format_micalg(Digest digest);

}  // namespace waybill::smime
