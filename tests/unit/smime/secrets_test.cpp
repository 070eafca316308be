#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "protocols/cms/digest.hpp"
#include "protocols/cms/vault.hpp"
#include "protocols/mime/base64.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

std::unique_ptr<Vault> make_random_vault() {
  return cms::open_vault(cms::generate_master_key().value() + "\r\n").value();
}

RC_GTEST_PROP(Vault, DecryptsOnlyItsOwnUnmodifiedCiphertext, (const std::string& secret)) {
  const auto vault = make_random_vault();
  auto ciphertext = vault->encrypt(secret).value();
  RC_ASSERT(vault->decrypt(ciphertext).value() == secret);
  RC_ASSERT(vault->encrypt(secret).value() != ciphertext);
  RC_ASSERT(!make_random_vault()->decrypt(ciphertext));
  RC_ASSERT(!vault->decrypt(ciphertext.substr(0, *rc::gen::inRange<std::size_t>(0, ciphertext.size() - 3))));
  ciphertext.at(*rc::gen::inRange<std::size_t>(0, ciphertext.size() - 3)) ^= 1;
  RC_ASSERT(!vault->decrypt(ciphertext));
}

// Both values were computed with Python's hmac and cryptography.
TEST(Vault, StoredValuesStayReadable) {
  const auto vault = cms::open_vault(mime::to_base64(std::string(32, 'k'))).value();
  EXPECT_EQ(vault->decrypt("v1:bm5ubm5ubm5ubm5uW+2q8EwUsOi+ZDGjZ1SP/5DZWV3+iQ==").value(), "secret");
  EXPECT_EQ(vault->compute_fingerprint("secret"),
            "af800eed24c3626164e919394af919da52a20abcea6d6c51662394938259c923");
  EXPECT_NE(make_random_vault()->compute_fingerprint("secret"), vault->compute_fingerprint("secret"));
}

TEST(Vault, Requires32ByteKey) {
  for (const auto* key : {"", "password", "not base64!"}) {
    EXPECT_TRUE(is_failure(cms::open_vault(key), Code::configuration, "32 bytes"));
  }
}

TEST(Digests, MatchKnownVectors) {
  EXPECT_EQ(to_hex(cms::compute_digest(Digest::sha1, "abc")), "a9993e364706816aba3e25717850c26c9cd0d89d");
  EXPECT_TRUE(cms::is_equal_constant_time("abc", "abc"));
  EXPECT_FALSE(cms::is_equal_constant_time("abc", "abcd"));
}

TEST(Keys, ErrorsDescribeUnreadablePem) {
  const auto pem = "-----BEGIN CERTIFICATE-----\n" +
                   mime::to_base64_lines(get_acme_identity().certificate.get_der()) +
                   "-----END CERTIFICATE-----\n";
  EXPECT_EQ(format_date(cms::Certificate::from_pem(pem).value().get_not_before()), "2020-01-01");
  EXPECT_TRUE(is_failure(cms::Certificate::from_pem(""), Code::configuration, "not a certificate"));
  EXPECT_TRUE(is_failure(cms::Identity::from_pem(pem, pem), Code::configuration, "not an unencrypted key"));
  EXPECT_FALSE(has_openssl_errors());
}

}  // namespace
}  // namespace waybill::packaging
