#include "protocols/cms/digest.hpp"

#include <stdexcept>

#include "protocols/cms/algorithms.hpp"

namespace waybill::cms {
namespace {

// Hashing fails only without memory, or with a broken OpenSSL.
void check_digest_result(int result) {
  if (result != 1) throw std::runtime_error("OpenSSL cannot hash");
}

}  // namespace

Hasher::Hasher(Digest digest) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check_digest_result(context_ ? EVP_DigestInit_ex2(context_.get(), get_evp_algorithm(digest), nullptr) : 0);
}

Status Hasher::write(std::string_view bytes) {
  check_digest_result(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  return {};
}

std::string Hasher::finish() {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  check_digest_result(EVP_DigestFinal_ex(context_.get(), as_writable_bytes(digest), &size));
  digest.resize(size);
  return digest;
}

std::string compute_digest(Digest digest, std::string_view bytes) {
  ViewSource source(bytes);
  return compute_digest(digest, source).value();
}

Result<std::string> compute_digest(Digest digest, Source& source) {
  Hasher hasher(digest);
  WB_TRY(copy(source, hasher));
  return hasher.finish();
}

bool is_equal_constant_time(std::string_view a, std::string_view b) {
  // Digests have a fixed length, whatever the lengths of the secrets.
  const auto digest_a = compute_digest(Digest::sha256, a);
  return CRYPTO_memcmp(digest_a.data(), compute_digest(Digest::sha256, b).data(), digest_a.size()) == 0;
}

}  // namespace waybill::cms
