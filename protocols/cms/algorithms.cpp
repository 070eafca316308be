#include "protocols/cms/algorithms.hpp"

#include <openssl/rand.h>

#include <algorithm>
#include <stdexcept>

namespace waybill::cms {
namespace {

// In the order of the Digest and Cipher enumerators.
constexpr std::array digest_nids{NID_sha1, NID_sha224, NID_sha256, NID_sha384, NID_sha512};
constexpr std::array cipher_nids{NID_des_ede3_cbc, NID_aes_128_cbc, NID_aes_192_cbc, NID_aes_256_cbc,
                                 NID_aes_128_gcm,  NID_aes_192_gcm, NID_aes_256_gcm};

template <typename Method, std::size_t count>
std::array<Method*, count> fetch_algorithms(Method* (*fetch)(OSSL_LIB_CTX*, const char*, const char*),
                                            const std::array<int, count>& nids) {
  std::array<Method*, count> methods{};
  std::ranges::transform(nids, methods.begin(),
                         [&](int nid) { return fetch(nullptr, OBJ_nid2sn(nid), nullptr); });
  ERR_clear_error();
  return methods;
}

std::string to_uppercase(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

}  // namespace

const EVP_MD* get_evp_algorithm(Digest digest) {
  static const auto methods = fetch_algorithms(EVP_MD_fetch, digest_nids);
  return methods.at(static_cast<std::size_t>(digest));
}

const EVP_CIPHER* get_evp_algorithm(Cipher cipher) {
  static const auto methods = fetch_algorithms(EVP_CIPHER_fetch, cipher_nids);
  return methods.at(static_cast<std::size_t>(cipher));
}

int get_nid(Digest digest) { return digest_nids.at(static_cast<std::size_t>(digest)); }
int get_nid(Cipher cipher) { return cipher_nids.at(static_cast<std::size_t>(cipher)); }

bool is_gcm(Cipher cipher) {
  return cipher == Cipher::aes128_gcm || cipher == Cipher::aes192_gcm || cipher == Cipher::aes256_gcm;
}

Result<Digest> parse_digest_oid(const Element& oid, Code code) {
  int nid = oid.get_nid();
  if (!std::ranges::count(digest_nids, nid)) OBJ_find_sigid_algs(nid, &nid, nullptr);
  const auto* found = std::ranges::find(digest_nids, nid);
  if (found != digest_nids.end()) return static_cast<Digest>(found - digest_nids.begin());
  return fail(code, "the message uses the digest " +
                        (nid == NID_undef ? oid.get_oid_name() : OBJ_nid2sn(nid)) +
                        ", which is refused; the sender should use SHA-256");
}

Result<Cipher> parse_cipher_oid(const Element& oid) {
  const auto* found = std::ranges::find(cipher_nids, oid.get_nid());
  if (found != cipher_nids.end()) return static_cast<Cipher>(found - cipher_nids.begin());
  return fail(Code::decrypt, "the message is encrypted with " + to_uppercase(oid.get_oid_name()) +
                                 ", which is refused; the sender should use AES");
}

Result<PaddingDigests> PaddingDigests::parse(Element& parameters, Code code) {
  PaddingDigests digests;
  if (auto hash = parameters.pop_child(tag::make_context_tag(0))) {
    digests.hash = WB_TRY(parse_digest_oid(AlgorithmIdentifier(hash.pop_child()).oid, code));
  }
  if (auto mask = parameters.pop_child(tag::make_context_tag(1))) {
    digests.mask = WB_TRY(
        parse_digest_oid(AlgorithmIdentifier(AlgorithmIdentifier(mask.pop_child()).parameters).oid, code));
  }
  return digests;
}

std::string PaddingDigests::encode_der_fields() const {
  const auto encode_identifier = [](Digest digest) {
    return encode_algorithm(get_nid(digest), encode_der(tag::null, ""));
  };
  // DER omits default values.
  return (hash == Digest::sha1 ? "" : encode_der(tag::make_context_tag(0), encode_identifier(hash))) +
         (mask == Digest::sha1
              ? ""
              : encode_der(tag::make_context_tag(1), encode_algorithm(NID_mgf1, encode_identifier(mask))));
}

Result<std::string> generate_random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (RAND_priv_bytes(as_writable_bytes(bytes), get_int_size(bytes)) != 1) {
    return make_openssl_error(Code::internal, "there are no random numbers");
  }
  return bytes;
}

Result<OpensslPtr<EVP_CIPHER_CTX>> create_cipher_context(Cipher cipher, std::string_view key,
                                                         std::string_view iv, Direction direction) {
  const int is_encrypting = static_cast<int>(direction);
  OpensslPtr<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new());
  auto* raw = context.get();
  const bool is_initialized =
      raw &&
      EVP_CipherInit_ex2(raw, get_evp_algorithm(cipher), nullptr, nullptr, is_encrypting, nullptr) == 1 &&
      get_int_size(key) == EVP_CIPHER_get_key_length(get_evp_algorithm(cipher)) &&
      (get_int_size(iv) == EVP_CIPHER_get_iv_length(get_evp_algorithm(cipher)) ||
       (is_gcm(cipher) &&
        EVP_CIPHER_CTX_ctrl(raw, EVP_CTRL_AEAD_SET_IVLEN, get_int_size(iv), nullptr) == 1)) &&
      EVP_CipherInit_ex2(raw, nullptr, as_bytes(key), as_bytes(iv), is_encrypting, nullptr) == 1 &&
      EVP_CIPHER_CTX_set_padding(raw, 0) == 1;
  if (is_initialized) return context;
  return make_openssl_error(is_encrypting ? Code::encrypt : Code::decrypt,
                            "the parameters do not suit " + std::string(to_string(cipher)));
}

std::size_t update_cipher(EVP_CIPHER_CTX& context, std::string_view input, std::string& out,
                          std::size_t used_bytes) {
  if (input.empty()) return used_bytes;
  out.resize(std::max(out.size(), used_bytes + input.size() + EVP_MAX_BLOCK_LENGTH));
  int size = 0;
  if (EVP_CipherUpdate(&context, as_writable_bytes(out) + used_bytes, &size, as_bytes(input),
                       get_int_size(input)) != 1) {
    throw std::runtime_error("a started cipher failed");
  }
  return used_bytes + size;
}

Result<std::string> finish_gcm(EVP_CIPHER_CTX& context) {
  std::string tag(gcm_tag_bytes, '\0');
  int size = 0;
  if (EVP_CipherFinal_ex(&context, as_writable_bytes(tag), &size) != 1 ||
      EVP_CIPHER_CTX_ctrl(&context, EVP_CTRL_AEAD_GET_TAG, gcm_tag_bytes, tag.data()) != 1) {
    return make_openssl_error(Code::encrypt, "AES-GCM gave no tag");
  }
  return tag;
}

bool verify_gcm_tag(EVP_CIPHER_CTX& context, std::string tag) {
  // RFC 5084 allows no shorter tag, which could be guessed.
  constexpr int min_tag_bytes = 12;
  int size = 0;
  const bool is_valid =
      get_int_size(tag) >= min_tag_bytes && get_int_size(tag) <= gcm_tag_bytes &&
      EVP_CIPHER_CTX_ctrl(&context, EVP_CTRL_AEAD_SET_TAG, get_int_size(tag), tag.data()) == 1 &&
      EVP_CipherFinal_ex(&context, as_writable_bytes(tag), &size) == 1;
  if (!is_valid) ERR_clear_error();
  return is_valid;
}

}  // namespace waybill::cms
