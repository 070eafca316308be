#pragma once

#include <curl/curl.h>

#include <string>

#include "gateway/base/result.hpp"

// Error messages for failed libcurl transfers.
namespace waybill::curl {

enum class Stage { connecting, sending, waiting, receiving };

struct Failure {
  CURLcode code;
  Stage stage;
  // libcurl's error text, which may quote the peer.
  std::string detail;
  int system_error;
  // OpenSSL's X509_V_* result for the peer's certificate.
  long verify_result;
};

// Formats "connecting to globex.example:443: connection refused", plus the corrective action if there is one.
std::string describe_failure(const Failure& failure, const std::string& peer);

inline auto make_short_body_error() {
  return fail(Code::truncated, "the body to send is shorter than its stated size");
}

}  // namespace waybill::curl
