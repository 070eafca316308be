#pragma once

#include "protocols/smime/pack.hpp"
#include "protocols/smime/unpack.hpp"
#include "tests/unit/smime/openssl_partner.hpp"
#include "tests/unit/support/chunked_source.hpp"
#include "tests/unit/support/result_helpers.hpp"

// Identities and helpers that the tests of mime, cms, smime and as2 share.
namespace waybill::packaging {

inline constexpr SecurityRequirements no_requirements{false, false};
inline constexpr SecurityRequirements signed_and_encrypted{true, true};
inline constexpr Time test_time = std::chrono::sys_days(std::chrono::year(2030) / 6 / 1);
inline const std::string order_payload = "ISA*00*~\r\nST*850*0001~\nSE*2*0001~\r\n";
inline const std::string order_entity = "Content-Type: application/edi-x12\r\n\r\n" + order_payload;

// Globex sends, and Acme receives.
const cms::Identity& get_acme_identity();
const cms::Identity& get_globex_identity();
const cms::Identity& get_untrusted_identity();
const cms::Identity& get_ec_identity();
smime::UnpackingKeys get_acme_keys();

BlobStore& get_blob_store();
std::string read_as_string(const Blob& blob);
std::string read_as_string(const Stream& stream);
// Deterministic: the same `seed` yields the same bytes.
std::string make_random_bytes(std::size_t size, unsigned seed = 1);
std::string replace_substrings(std::string text, std::string_view from, std::string_view to);

struct MimeMessage {
  Fields headers;
  std::string body;

  static MimeMessage parse(std::string_view entity);
  std::string serialize() const;
};

MimeMessage make_multipart_signed(const std::string& part, const std::string& signature,
                                  const std::string& micalg = "sha-256");
// Signed by Globex, using OpenSSL's CMS implementation.
MimeMessage make_signed_message(const std::string& part, const OpensslSignOptions& options = {});
MimeMessage make_pkcs7_message(std::string der);
// Encrypted to Acme, using OpenSSL's CMS implementation.
MimeMessage make_encrypted_message(const std::string& entity, const OpensslEncryptOptions& options = {});
MimeMessage make_compressed_message(const std::string& entity);

smime::PackResult pack_payload(const std::string& payload, const SmimeOptions& options,
                               const Fields& extra_headers = {});
MimeMessage to_mime_message(const smime::PackResult& sent);

Result<smime::UnpackedMessage> receive_message(const MimeMessage& message,
                                               SecurityRequirements requirements = no_requirements,
                                               const smime::UnpackingKeys& keys = get_acme_keys(),
                                               std::size_t chunk_bytes = SIZE_MAX);
// Returns the payload, or the error message if `received` is an error.
std::string get_payload(const Result<smime::UnpackedMessage>& received);
smime::Mic compute_test_mic(std::string_view bytes, Digest digest = Digest::sha256);

}  // namespace waybill::packaging
