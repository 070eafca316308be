#include "transports/nats/credentials.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <vector>

#include "gateway/base/strings.hpp"

namespace waybill::nats {
namespace {

using Bytes = std::vector<unsigned char>;

// Empty if `text` has a character outside the alphabet.
Bytes decode_base32(std::string_view text) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  Bytes bytes;
  unsigned buffer = 0;
  int bit_count = 0;
  for (const char character : text) {
    const auto digit = alphabet.find(character);
    if (digit == std::string_view::npos) return {};
    buffer = (buffer << 5U) | static_cast<unsigned>(digit);
    bit_count += 5;
    if (bit_count < 8) continue;
    bit_count -= 8;
    bytes.push_back(static_cast<unsigned char>(buffer >> bit_count));
  }
  return bytes;
}

std::string encode_base64url(const Bytes& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes.data(),
                  static_cast<int>(bytes.size()));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

// Empty if `seed` is not an NKey seed: a prefix of 2 bytes, the key, and a checksum of 2 bytes.
Bytes sign_with_seed(std::string_view seed, std::string_view message) {
  constexpr std::size_t key_size = 32;
  constexpr std::size_t signature_size = 64;
  const auto decoded = decode_base32(seed);
  if (decoded.size() != key_size + 4) return {};
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, &decoded[2], key_size), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Bytes signature(signature_size);
  auto size = signature.size();
  const bool is_signed =
      key && EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
      EVP_DigestSign(context.get(), signature.data(), &size,
                     reinterpret_cast<const unsigned char*>(message.begin()), message.size()) == 1;
  return is_signed ? signature : Bytes();
}

}  // namespace

Result<SignedNonce> sign_nonce(const std::filesystem::path& credentials_file, std::string_view nonce) {
  std::ifstream file(credentials_file);
  // Each value is the first line that is not empty after a BEGIN line.
  std::vector<std::string> values;
  bool expects_value = false;
  for (std::string line; std::getline(file, line);) {
    const auto text = trim(line);
    if (text.empty()) continue;
    if (expects_value) values.emplace_back(text);
    expects_value = text.starts_with("---") && text.contains("BEGIN");
  }
  const auto signature = values.size() < 2 ? Bytes() : sign_with_seed(values[1], nonce);
  if (signature.empty())
    return fail(Code::configuration,
                "cannot read a user JWT and an NKey seed from " + quote(credentials_file.native()));
  return SignedNonce{values[0], encode_base64url(signature)};
}

}  // namespace waybill::nats
