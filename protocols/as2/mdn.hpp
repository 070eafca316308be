#pragma once

#include <optional>
#include <string>

#include "protocols/as2/headers.hpp"
#include "protocols/smime/unpack.hpp"

// Parses and writes message disposition notifications (MDNs).
namespace waybill::as2 {

struct Mdn {
  std::string original_message_id;
  // The complete value of the Disposition field.
  std::string disposition;
  // True for "processed", also with a warning.
  bool is_delivered = false;
  std::optional<smime::Mic> mic;
  // A printable prefix of the error fields and the human-readable part. Informational only.
  std::string explanation;
};

// Whether an unpacked message is an MDN rather than a document.
bool is_mdn(const smime::UnpackedMessage& message);
Result<Mdn> parse_mdn(const smime::UnpackedMessage& message);

struct Disposition {
  // Code::ok, or the reason for rejection, which selects the disposition modifier.
  Code code = Code::ok;
  // Returned to the sender, who may be unauthenticated.
  std::string explanation;
  std::optional<smime::Mic> mic;
};

struct SerializedMdn {
  // All AS2 and MIME headers.
  Fields headers;
  std::string body;
};

// Builds the MDN for `request`. It is signed if a signature was requested and `signer` is set.
Result<SerializedMdn> write_mdn(const As2Headers& request, const Disposition& disposition,
                                const std::optional<cms::Identity>& signer, Time now);

}  // namespace waybill::as2
