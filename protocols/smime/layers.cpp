#include "protocols/smime/layers.hpp"

#include <fmt/core.h>

#include "protocols/cms/signature.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/document.hpp"

namespace waybill::smime {

Wrapper get_wrapper(const mime::ParameterizedValue& content_type) {
  const auto& type = content_type.value;
  if (type == "multipart/signed") return Wrapper::multipart_signed;
  if (type == "application/pkcs7-mime" || type == "application/x-pkcs7-mime") return Wrapper::pkcs7_mime;
  return Wrapper::none;
}

Fields make_pkcs7_headers(std::string_view smime_type, std::string_view file_name) {
  return {
      {"Content-Type", fmt::format("application/pkcs7-mime; smime-type={}; name={}", smime_type, file_name)},
      {"Content-Transfer-Encoding", "binary"},
      {"Content-Disposition", mime::format_content_disposition(file_name)}};
}

Result<SignedFraming> build_signed_framing(const Mic& mic, std::string_view micalg,
                                           const cms::Identity& signer, SignaturePadding padding, Time now) {
  const auto signature = WB_TRY(cms::create_signature(signer, mic.digest, padding, mic.bytes, now));
  // The boundary cannot collide, since content cannot contain its own digest.
  const auto boundary = "=_" + to_hex(mic.bytes.substr(0, 16));
  const auto signature_headers =
      mime::format_header_block({{"Content-Type", "application/pkcs7-signature; name=smime.p7s"},
                                 {"Content-Transfer-Encoding", "base64"},
                                 {"Content-Disposition", mime::format_content_disposition("smime.p7s")}});
  return SignedFraming{
      fmt::format(R"(multipart/signed; protocol="application/pkcs7-signature"; micalg={}; boundary="{}")",
                  micalg, boundary),
      fmt::format("--{}\r\n", boundary),
      fmt::format("\r\n--{0}\r\n{1}{2}--{0}--\r\n", boundary, signature_headers,
                  mime::to_base64_lines(signature))};
}

}  // namespace waybill::smime
