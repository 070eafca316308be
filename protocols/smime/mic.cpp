#include "protocols/smime/mic.hpp"

#include "protocols/mime/base64.hpp"

namespace waybill::smime {

std::string Mic::to_header_value() const {
  return mime::to_base64(bytes).append(", ").append(to_string(digest));
}

std::optional<Mic> Mic::parse(std::string_view text) {
  const auto parts = split(text, ',');
  if (parts.size() != 2) return std::nullopt;
  auto decoded = mime::from_base64(parts[0]);
  const auto parsed_digest = parse_digest(parts[1]);
  if (!decoded || decoded->empty() || !parsed_digest) return std::nullopt;
  return Mic{*parsed_digest, std::move(*decoded)};
}

std::optional<Digest> parse_digest(std::string_view spelling) {
  auto name = to_lowercase(trim(spelling));
  std::erase_if(name, [](char c) { return c == '-' || c == '_' || c == '"'; });
  if (name.starts_with("rsa")) name.erase(0, 3);
  if (name.starts_with("sha2") && name.size() == std::string_view("sha2256").size()) name.erase(3, 1);
  return parse_enum<Digest>(name);
}

std::string format_micalg(Digest digest) {
  std::string name(to_string(digest));
  // Products that are old enough to need SHA-1 know only RFC 3851's spelling of it.
  return digest == Digest::sha1 ? name : name.insert(3, "-");
}

}  // namespace waybill::smime
