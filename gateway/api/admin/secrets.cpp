#include "gateway/api/admin/secrets.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <mutex>
#include <semaphore>

#include "gateway/api/limits.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/config/pki/certificates.hpp"

namespace waybill::api {
namespace {

// Uses 32 MiB of memory, in three sequential passes.
struct ScryptCost {
  std::int64_t n = 32768;
  std::int64_t r = 8;
  std::int64_t p = 3;
};

Result<std::string> compute_scrypt_hash(const std::string& password, std::string_view salt, ScryptCost cost) {
  // Hashing is serialized, so that a flood of sign-ins uses one core and bounded memory.
  static std::mutex hash_mutex;
  static std::counting_semaphore waiter_slots(bounds::max_queued_password_checks);
  if (!waiter_slots.try_acquire())
    return fail(Code::throttled, "too many passwords are being checked; try again");
  const std::scoped_lock lock(hash_mutex);
  waiter_slots.release();
  std::string key(32, '\0');
  if (EVP_PBE_scrypt(password.data(), password.size(), reinterpret_cast<const unsigned char*>(salt.begin()),
                     salt.size(), cost.n, cost.r, cost.p, 256 * limits::mib,
                     reinterpret_cast<unsigned char*>(key.data()), key.size()) != 1) {
    return fail(Code::internal, "the password could not be hashed");
  }
  return fmt::format("scrypt:{}:{}:{}:{}:{}", cost.n, cost.r, cost.p, salt, to_hex(key));
}

}  // namespace

std::string hash_secret(std::string_view secret) {
  std::string digest(32, '\0');
  EVP_Digest(secret.begin(), secret.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
             EVP_sha256(), nullptr);
  return to_hex(digest);
}

bool secrets_equal(std::string_view actual, std::string_view expected) {
  return actual.size() == expected.size() &&
         CRYPTO_memcmp(actual.begin(), expected.begin(), actual.size()) == 0;
}

Result<std::string> hash_password(const std::string& password) {
  if (password.size() < bounds::min_password_bytes || password.size() > bounds::max_password_bytes) {
    return fail(Code::bad_request, fmt::format("a password has from {} to {} characters",
                                               bounds::min_password_bytes, bounds::max_password_bytes));
  }
  const auto salt = WB_TRY(config::generate_token());
  return compute_scrypt_hash(password, salt, {});
}

Result<bool> verify_password(const std::string& password, const std::string& hash) {
  const auto parts = split(hash, ':');
  const auto parse_part = [&](std::size_t index) { return parse_integer(parts[index]).value_or(0); };
  const auto computed =
      WB_TRY(parts.size() == 6
                 ? compute_scrypt_hash(password, parts[4], {parse_part(1), parse_part(2), parse_part(3)})
                 : compute_scrypt_hash(password, "nobody", {}));
  return secrets_equal(computed, hash);
}

}  // namespace waybill::api
