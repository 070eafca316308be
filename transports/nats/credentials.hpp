#pragma once

#include <filesystem>

#include "gateway/base/result.hpp"

namespace waybill::nats {

struct SignedNonce {
  std::string jwt;
  // Ed25519, in base64url.
  std::string signature;
};

// Signs a server's `nonce` with the NKey seed of a .creds file, and returns the signature with the file's
// user JWT.
Result<SignedNonce> sign_nonce(const std::filesystem::path& credentials_file, std::string_view nonce);

}  // namespace waybill::nats
