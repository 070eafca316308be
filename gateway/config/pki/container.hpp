#pragma once

#include <vector>

#include "gateway/base/result.hpp"
#include "gateway/config/pki/openssl.hpp"

namespace waybill::config {

// The certificates and the private key of one file.
struct Container {
  std::vector<OwnedCertificate> certificates;
  OwnedKey key;
};

enum class ContentKind { certificates, key };

// Parses PEM, DER, PKCS#7, PKCS#8 or PKCS#12. Fails if `required_content` is absent.
Result<Container> parse_container(std::string_view bytes, const std::string& password,
                                  ContentKind required_content);

}  // namespace waybill::config
