#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocols/cms/keys.hpp"

// A trading partner built on OpenSSL's CMS implementation, which shares no parser or writer with the
// gateway's.
namespace waybill::packaging {

enum class KeyKind { rsa, elliptic };

// Self-signed, and valid from 2020 to the end of 2039.
cms::Identity make_identity(const std::string& name, long serial, KeyKind kind = KeyKind::rsa);

struct OpensslSignOptions {
  const char* digest = "sha256";
  bool include_attributes = true;
  bool include_certificate = true;
  bool use_key_id = false;
  bool use_pss = false;
  bool detached = true;
};

struct OpensslEncryptOptions {
  const char* cipher = "aes-256-cbc";
  // Null selects PKCS #1 v1.5 instead of OAEP.
  const char* oaep_digest = nullptr;
  bool use_key_id = false;
  // Uses indefinite-length BER with chunked content.
  bool streamed = true;
};

std::string openssl_sign(const cms::Identity& signer, const std::string& content,
                         const OpensslSignOptions& options = {});
bool openssl_verify(const std::string& signature, const std::string& content, const cms::Certificate& signer);
std::string openssl_encrypt(const std::vector<cms::Certificate>& recipients, const std::string& content,
                            const OpensslEncryptOptions& options = {});
std::optional<std::string> openssl_decrypt(const std::string& envelope, const cms::Identity& recipient);
// Parses and verifies a complete multipart/signed entity, and returns its first part.
std::optional<std::string> openssl_read_signed(const std::string& entity);
bool has_openssl_errors();

}  // namespace waybill::packaging
