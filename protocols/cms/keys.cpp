#include "protocols/cms/keys.hpp"

#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "protocols/cms/algorithms.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::cms {

struct Certificate::Parsed {
  OpensslPtr<X509> x509;
  std::string der;
  std::string identifier;
  std::string key_id;
  std::string description;
  Time not_before;
  Time not_after;
};

namespace {

// Longer than any real name, serial or key identifier.
constexpr std::size_t max_displayed_name_bytes = 300;
constexpr std::size_t max_displayed_number_bytes = 40;

OpensslPtr<BIO> create_memory_bio(std::string_view text) {
  return OpensslPtr<BIO>(BIO_new_mem_buf(text.data(), get_int_size(text)));
}

// Without this callback OpenSSL would prompt for a password on the terminal.
int reject_password_prompt(char*, int, int, void*) { return -1; }

std::string format_x509_name(const X509_NAME* name) {
  const OpensslPtr<BIO> out(BIO_new(BIO_s_mem()));
  if (!name || X509_NAME_print_ex(out.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) <= 0) {
    ERR_clear_error();
    return "(no name)";
  }
  char* text = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &text);
  return escape_unprintable(std::string_view(text, size).substr(0, max_displayed_name_bytes));
}

std::string_view strip_leading_zeros(std::string_view number) {
  while (number.size() > 1 && number.front() == '\0') number.remove_prefix(1);
  return number;
}

std::string format_upper_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes.substr(0, max_displayed_number_bytes))
    text += fmt::format("{:02X}", byte);
  return text;
}

struct IssuerAndSerial {
  explicit IssuerAndSerial(Element identifier)
      : issuer(identifier.pop_child(tag::sequence).get_encoding()),
        serial(strip_leading_zeros(identifier.pop_child(tag::integer).get_content())) {}

  std::string_view issuer;
  std::string_view serial;
};

// Copies the certificate's own bytes, so that an unusual name or serial number is reproduced exactly.
std::string extract_issuer_and_serial(std::string_view certificate) {
  auto fields = Element(certificate).pop_child(tag::sequence);
  fields.pop_child(tag::make_context_tag(0));
  const auto serial = fields.pop_child(tag::integer);
  fields.pop_child(tag::sequence);
  return encode_der(
      tag::sequence,
      std::string(fields.pop_child(tag::sequence).get_encoding()).append(serial.get_encoding()));
}

std::string compute_key_id(X509* x509) {
  const auto to_string_view = [](const ASN1_STRING* string) {
    return as_text(ASN1_STRING_get0_data(string), ASN1_STRING_length(string));
  };
  if (const auto* subject_key_id = X509_get0_subject_key_id(x509))
    return std::string(to_string_view(subject_key_id));
  return compute_digest(Digest::sha1, to_string_view(X509_get0_pubkey_bitstr(x509)));
}

std::optional<Time> parse_asn1_time(const ASN1_TIME* time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return std::nullopt;
  return Time(std::chrono::seconds(timegm(&parts)));
}

}  // namespace

Result<Certificate> Certificate::from_pem(std::string_view pem) {
  auto parsed = std::make_shared<Parsed>();
  parsed->x509.reset(
      PEM_read_bio_X509(create_memory_bio(pem).get(), nullptr, reject_password_prompt, nullptr));
  auto* x509 = parsed->x509.get();
  if (!x509) return make_openssl_error(Code::configuration, "it is not a certificate in PEM form");
  const auto not_before = parse_asn1_time(X509_get0_notBefore(x509));
  const auto not_after = parse_asn1_time(X509_get0_notAfter(x509));
  const int size = i2d_X509(x509, nullptr);
  if (!not_before || !not_after || size <= 0 || !X509_get0_pubkey(x509)) {
    return make_openssl_error(Code::configuration, "the certificate's dates or key cannot be read");
  }
  parsed->der.resize(size);
  auto* out = as_writable_bytes(parsed->der);
  i2d_X509(x509, &out);
  parsed->not_before = *not_before;
  parsed->not_after = *not_after;
  parsed->identifier = extract_issuer_and_serial(parsed->der);
  parsed->key_id = compute_key_id(x509);
  parsed->description =
      fmt::format("{}, serial {}, SHA-256 {}", format_x509_name(X509_get_subject_name(x509)),
                  format_upper_hex(IssuerAndSerial(Element(parsed->identifier)).serial),
                  to_hex(compute_digest(Digest::sha256, parsed->der)));
  ERR_clear_error();
  Certificate certificate;
  certificate.parsed_ = std::move(parsed);
  return certificate;
}

const std::string& Certificate::get_der() const { return parsed_->der; }
const std::string& Certificate::get_description() const { return parsed_->description; }
Time Certificate::get_not_before() const { return parsed_->not_before; }
Time Certificate::get_not_after() const { return parsed_->not_after; }
bool Certificate::can_encrypt() const { return EVP_PKEY_get_base_id(get_public_key()) == EVP_PKEY_RSA; }
X509* Certificate::get_native_handle() const { return parsed_->x509.get(); }
EVP_PKEY* Certificate::get_public_key() const { return X509_get0_pubkey(get_native_handle()); }
const std::string& Certificate::get_identifier() const { return parsed_->identifier; }

bool Certificate::matches_identifier(std::string_view identifier) const {
  const Element element(identifier);
  if (element.get_tag() != tag::sequence) return element && element.get_octets() == parsed_->key_id;
  const IssuerAndSerial actual(element);
  const IssuerAndSerial expected(Element(parsed_->identifier));
  if (actual.serial != expected.serial) return false;
  if (actual.issuer == expected.issuer) return true;
  // Some products re-encode the issuer name with other ASN.1 string types.
  const auto issuer = parse_der(d2i_X509_NAME, actual.issuer);
  return issuer && X509_NAME_cmp(issuer.get(), X509_get_issuer_name(get_native_handle())) == 0;
}

std::string describe_identifier(std::string_view identifier) {
  const Element element(identifier);
  if (element.get_tag() != tag::sequence) return "key identifier " + format_upper_hex(element.get_octets());
  const IssuerAndSerial issuer_and_serial(element);
  return fmt::format("serial {} of issuer {}", format_upper_hex(issuer_and_serial.serial),
                     format_x509_name(parse_der(d2i_X509_NAME, issuer_and_serial.issuer).get()));
}

Result<Identity> Identity::from_pem(std::string_view certificate, std::string_view key) {
  Identity identity;
  identity.certificate = WB_TRY(Certificate::from_pem(certificate));
  identity.key.reset(
      PEM_read_bio_PrivateKey(create_memory_bio(key).get(), nullptr, reject_password_prompt, nullptr),
      EVP_PKEY_free);
  if (!identity.key)
    return make_openssl_error(Code::configuration, "it is not an unencrypted key in PEM form");
  if (X509_check_private_key(identity.certificate.get_native_handle(), identity.key.get()) != 1) {
    return make_openssl_error(Code::configuration, "the key does not belong to the certificate " +
                                                       identity.certificate.get_description());
  }
  return identity;
}

}  // namespace waybill::cms
