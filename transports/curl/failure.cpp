#include "transports/curl/failure.hpp"

#include <openssl/x509_vfy.h>

#include <array>
#include <system_error>
#include <utility>

#include "gateway/base/strings.hpp"

namespace waybill::curl {
namespace {

std::string describe_certificate_error(long verify_result, const std::string& detail) {
  switch (verify_result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "certificate has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "certificate is not valid yet";
    // libcurl verifies the host name itself, and a mismatch leaves one of these results.
    case X509_V_OK:
    case X509_V_ERR_UNSPECIFIED:
      return "certificate refused (" + detail + ")";
    default:
      return "certificate not trusted; set trust: to the server's certificate or its issuer's (" + detail +
             ")";
  }
}

std::string describe_failure_reason(const Failure& failure) {
  auto detail =
      escape_unprintable(failure.detail.empty() ? curl_easy_strerror(failure.code) : failure.detail);
  switch (failure.code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      return "the host name is not known";
    case CURLE_COULDNT_CONNECT:
      return failure.system_error ? to_lowercase(std::generic_category().message(failure.system_error))
                                  : detail;
    case CURLE_PEER_FAILED_VERIFICATION:
      return "TLS: " + describe_certificate_error(failure.verify_result, detail);
    case CURLE_SSL_CONNECT_ERROR:
      return "TLS: the handshake failed (" + detail + ")";
    case CURLE_SSL_CACERT_BADFILE:
      return "TLS: the certificates to trust cannot be read (" + detail + ")";
    case CURLE_SSL_CERTPROBLEM:
      return "TLS: our client certificate or its key cannot be used (" + detail + ")";
    case CURLE_GOT_NOTHING:
      return "the connection was closed without a reply";
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return "the reply is not in the URL's protocol (" + detail + ")";
    default:
      return detail;
  }
}

}  // namespace

std::string describe_failure(const Failure& failure, const std::string& peer) {
  constexpr std::array stage_prefixes{"connecting to ", "sending to ", "waiting for ", "receiving from "};
  return stage_prefixes.at(std::to_underlying(failure.stage)) + peer + ": " +
         describe_failure_reason(failure);
}

}  // namespace waybill::curl
