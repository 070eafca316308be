#pragma once

#include "protocols/cms/keys.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/smime/mic.hpp"

// The MIME entities that S/MIME wraps around a document.
namespace waybill::smime {

enum class Wrapper { none, multipart_signed, pkcs7_mime };
Wrapper get_wrapper(const mime::ParameterizedValue& content_type);

// The headers of an application/pkcs7-mime entity.
Fields make_pkcs7_headers(std::string_view smime_type, std::string_view file_name);

// A multipart/signed entity without its first part.
struct SignedFraming {
  std::string content_type;
  std::string prefix;
  std::string suffix;
};

// `mic` is that of the first part, and `micalg` is the name of its digest.
Result<SignedFraming> build_signed_framing(const Mic& mic, std::string_view micalg,
                                           const cms::Identity& signer, SignaturePadding padding, Time now);

}  // namespace waybill::smime
