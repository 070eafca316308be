#pragma once

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>

#include "gateway/base/result.hpp"

// Internal to this module: RAII for OpenSSL objects, and conversion of its buffers and errors.
namespace waybill::cms {

struct OpensslDeleter {
  void operator()(ASN1_OBJECT* object) const { ASN1_OBJECT_free(object); }
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_CIPHER_CTX* context) const { EVP_CIPHER_CTX_free(context); }
  void operator()(EVP_PKEY_CTX* context) const { EVP_PKEY_CTX_free(context); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_NAME* name) const { X509_NAME_free(name); }
};

template <typename T>
using OpensslPtr = std::unique_ptr<T, OpensslDeleter>;

inline const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* as_writable_bytes(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}
inline int get_int_size(std::string_view text) { return static_cast<int>(text.size()); }
inline std::string_view as_text(const unsigned char* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// Clears the thread's error queue on failure, since a stale error would be attributed to the next TLS call.
template <typename T>
OpensslPtr<T> parse_der(T* (*parse)(T**, const unsigned char**, long), std::string_view encoded) {
  const auto* bytes = as_bytes(encoded);
  OpensslPtr<T> parsed(parse(nullptr, &bytes, get_int_size(encoded)));
  if (!parsed) ERR_clear_error();
  return parsed;
}

// Appends OpenSSL's reason to `message`, and clears the error queue.
inline std::unexpected<Error> make_openssl_error(Code code, std::string message) {
  if (const char* reason = ERR_reason_error_string(ERR_peek_last_error()))
    message.append(": ").append(reason);
  ERR_clear_error();
  return fail(code, std::move(message));
}

}  // namespace waybill::cms
