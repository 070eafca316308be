#pragma once

#include <string>
#include <string_view>

#include "gateway/base/stream.hpp"

namespace waybill {

// Encrypts secrets for the database, with a key that is not stored in the database.
class Vault : public NonCopyable {
 public:
  virtual Result<std::string> encrypt(std::string_view plaintext) const = 0;
  // Fails if `ciphertext` was encrypted with another key, or was modified.
  virtual Result<std::string> decrypt(std::string_view ciphertext) const = 0;
  // A keyed digest in hexadecimal. It is deterministic, and does not allow guessing `secret` without the key.
  virtual std::string compute_fingerprint(std::string_view secret) const = 0;
  // Derives an independent key for each `purpose`.
  virtual std::string derive_key(std::string_view purpose) const = 0;
};

}  // namespace waybill
