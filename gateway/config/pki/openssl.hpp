#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <string_view>

// RAII wrappers and PEM serialization for OpenSSL objects.
namespace waybill::config {

template <auto free>
struct Deleter {
  void operator()(auto* object) const { free(object); }
};
template <typename T, auto free>
using Owned = std::unique_ptr<T, Deleter<free>>;

using OwnedBio = Owned<BIO, BIO_free>;
using OwnedCertificate = Owned<X509, X509_free>;
using OwnedKey = Owned<EVP_PKEY, EVP_PKEY_free>;

// Failed calls leave errors in the thread's OpenSSL error queue, which its next TLS call would misreport.
struct ErrorQueueCleaner {
  ~ErrorQueueCleaner() { ERR_clear_error(); }
};

inline const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* as_bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// Returns the bytes that `write` writes to a memory BIO.
std::string capture_bio_output(const auto& write) {
  const OwnedBio bio(BIO_new(BIO_s_mem()));
  write(bio.get());
  char* data = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &data);
  return {data, data + size};
}

inline std::string to_pem(const X509* certificate) {
  return capture_bio_output([&](BIO* bio) { PEM_write_bio_X509(bio, certificate); });
}

inline std::string to_pem(const EVP_PKEY* key) {
  return capture_bio_output(
      [&](BIO* bio) { PEM_write_bio_PrivateKey(bio, key, nullptr, nullptr, 0, nullptr, nullptr); });
}

}  // namespace waybill::config
