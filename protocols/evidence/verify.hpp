#pragma once

#include <optional>

#include "gateway/base/enum_names.hpp"
#include "gateway/model/blob.hpp"
#include "protocols/cms/keys.hpp"

// Verifies an evidence bundle offline.
namespace waybill::evidence {

enum class Outcome { verified, not_proven, failed };
constexpr auto get_enum_names(Outcome) { return std::array{"ok", "not proven", "failed"}; }

struct CheckResult {
  // "request" or "response"
  std::string transfer;
  Outcome outcome = Outcome::verified;
  std::string text;
};

struct VerificationReport {
  // As stated in summary.txt, which is not signed.
  std::string conversation;
  std::string transaction_id;
  std::string partner;
  std::vector<CheckResult> checks;
  // `verified` if no check fails and the partner's signature covers the request.
  Outcome outcome = Outcome::not_proven;
  std::string conclusion;
};

// If `partner_certificate` is set, the partner's signatures must be made with it. `store` is for temporary
// blobs. An error means that `tar` is not a valid bundle.
Result<VerificationReport> verify_bundle(Source& tar,
                                         const std::optional<cms::Certificate>& partner_certificate,
                                         BlobStore& store);

}  // namespace waybill::evidence
