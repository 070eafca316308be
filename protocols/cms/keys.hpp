#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "gateway/base/result.hpp"
#include "gateway/base/time.hpp"

struct x509_st;
struct evp_pkey_st;

// X.509 certificates and private keys.
namespace waybill::cms {

// Parsed once, cheap to copy, and safe to share between threads.
class Certificate {
 public:
  // Parses the first certificate in `pem`.
  static Result<Certificate> from_pem(std::string_view pem);

  const std::string& get_der() const;
  // "CN=globex, serial 1F, SHA-256 ab12...", for the audit and for errors.
  const std::string& get_description() const;
  Time get_not_before() const;
  Time get_not_after() const;
  // Whether a message can be encrypted to it.
  bool can_encrypt() const;
  x509_st* get_native_handle() const;
  evp_pkey_st* get_public_key() const;

  // The encoded IssuerAndSerialNumber, which identifies it in outbound signatures and envelopes.
  const std::string& get_identifier() const;
  // Whether a SignerIdentifier or RecipientIdentifier, in either form, refers to this certificate.
  bool matches_identifier(std::string_view identifier) const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

// "serial 1F of issuer CN=globex" or "key identifier AB12", for errors.
std::string describe_identifier(std::string_view identifier);

// A local certificate with its private key.
struct Identity {
  static Result<Identity> from_pem(std::string_view certificate, std::string_view key);

  Certificate certificate;
  std::shared_ptr<evp_pkey_st> key;
};

}  // namespace waybill::cms
