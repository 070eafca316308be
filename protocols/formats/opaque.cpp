#include "protocols/formats/opaque.hpp"

#include <openssl/evp.h>

#include <memory>

namespace waybill::formats {
namespace {

unsigned char* as_octets(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

const unsigned char* as_octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

std::string encode_opaque(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(as_octets(text), as_octets(bytes), static_cast<int>(bytes.size()));
  return text;
}

Result<std::string> decode_opaque(std::string_view text) {
  const std::unique_ptr<EVP_ENCODE_CTX, decltype(&EVP_ENCODE_CTX_free)> decoder(EVP_ENCODE_CTX_new(),
                                                                                EVP_ENCODE_CTX_free);
  EVP_DecodeInit(decoder.get());
  std::string bytes((text.size() / 4 + 1) * 3, '\0');
  int body_bytes = 0;
  int tail_bytes = 0;
  // OpenSSL would take a '-' for the end of a PEM block, and drop the rest.
  if (text.contains('-') ||
      EVP_DecodeUpdate(decoder.get(), as_octets(bytes), &body_bytes, as_octets(text),
                       static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), as_octets(bytes) + body_bytes, &tail_bytes) < 0) {
    return fail(Code::bad_request, "an opaque value is not base64");
  }
  bytes.resize(static_cast<std::size_t>(body_bytes) + static_cast<std::size_t>(tail_bytes));
  return bytes;
}

}  // namespace waybill::formats
