#include "gateway/config/pki/encoding.hpp"

#include "gateway/config/pki/openssl.hpp"

namespace waybill::config {

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(as_bytes(text), as_bytes(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  const Owned<EVP_ENCODE_CTX, EVP_ENCODE_CTX_free> decoder(EVP_ENCODE_CTX_new());
  EVP_DecodeInit(decoder.get());
  std::string bytes(text.size(), '\0');
  int size = 0;
  int final_size = 0;
  if (EVP_DecodeUpdate(decoder.get(), as_bytes(bytes), &size, as_bytes(text), static_cast<int>(text.size())) <
          0 ||
      EVP_DecodeFinal(decoder.get(), as_bytes(bytes) + size, &final_size) < 0) {
    return std::nullopt;
  }
  bytes.resize(static_cast<std::size_t>(size) + static_cast<std::size_t>(final_size));
  return bytes;
}

}  // namespace waybill::config
