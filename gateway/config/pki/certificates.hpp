#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gateway/model/trading_config.hpp"

// Converts certificates and keys from the common file formats to unencrypted PEM, and generates new ones.
namespace waybill::config {

struct CertificateChain {
  // The end entity's certificate, then its issuers.
  std::vector<std::string> pem;
  bool can_encrypt = false;
  // The result of describe_certificates() for the end entity.
  std::string description;
};

// Rejects weak keys, and key types other than RSA and elliptic-curve.
Result<CertificateChain> load_chain(std::string_view bytes, const std::string& password);
// Returns all certificates as PEM, without checking their keys.
Result<std::string> load_roots(std::string_view bytes);
// Returns unencrypted PKCS#8. If `certificate_pem` is not empty, fails unless the key matches it.
Result<std::string> load_key(std::string_view bytes, const std::string& password,
                             std::string_view certificate_pem);

// "CN=globex (SHA-256 ab12cd34ef56ab78)"
std::string describe_certificates(std::string_view pem);

// A new key with a self-signed certificate. `alternative_names` is as in "DNS:localhost,IP:::1", and
// makes it a certificate for a TLS server.
Result<KeyPair> generate_self_signed(const std::string& common_name,
                                     const std::string& alternative_names = "");
// 256 random bits in hexadecimal.
Result<std::string> generate_token();

}  // namespace waybill::config
