#pragma once

#include "gateway/base/result.hpp"

// Hashing and comparison of tokens, session secrets and passwords.
namespace waybill::api {

// SHA-256 in hexadecimal. Only for random secrets, which need neither salt nor key stretching.
std::string hash_secret(std::string_view secret);
// Constant-time comparison for inputs of equal length.
bool secrets_equal(std::string_view actual, std::string_view expected);

// Returns "scrypt:N:r:p:SALT:HASH". Fails if the password is too short or too long.
Result<std::string> hash_password(const std::string& password);
// An empty `hash` matches no password, and takes as long to verify as any other.
Result<bool> verify_password(const std::string& password, const std::string& hash);

}  // namespace waybill::api
