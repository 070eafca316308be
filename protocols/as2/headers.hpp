#pragma once

#include <optional>
#include <string>

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"
#include "gateway/base/time.hpp"
#include "gateway/model/smime_settings.hpp"

// Parses and formats the AS2 headers of messages and MDNs (RFC 4130).
namespace waybill::as2 {

struct MdnRequest {
  bool signature_requested = false;
  // The first requested digest that is supported; SHA-256 if none was requested.
  Digest digest = Digest::sha256;
  // The name of `digest` as the sender spelled it.
  std::string digest_spelling;
  // The text for "failed/failure: ..." if the request cannot be satisfied; otherwise empty.
  std::string failure;
  // The URL for an asynchronous MDN. Untrusted input from the sender.
  std::string return_url;

  // Returns `digest_spelling` if it names `digest`, and otherwise the standard micalg name.
  std::string get_micalg() const;
};

// The AS2 header values of a message or an MDN.
struct As2Headers {
  // Unquoted.
  std::string from;
  std::string to;
  // Exactly as received. May be empty in an MDN.
  std::string message_id;
  std::optional<MdnRequest> mdn_request;
};

// Fails with Code::bad_request, naming the invalid header. All returned strings are printable.
Result<As2Headers> parse_as2_headers(const Fields& headers);
// Returns AS2-Version, AS2-From, Message-ID, Date, the MDN request and the other AS2 headers.
Fields format_as2_headers(const As2Headers& as2_headers, Time date);

// The MDN request headers, which AS1 also uses. `notification_address` is the recipient of the MDN.
Result<std::optional<MdnRequest>> parse_mdn_request(const Fields& headers);
void add_mdn_request_headers(const MdnRequest& request, const std::string& notification_address,
                             Fields& headers);

// Removes angle brackets and surrounding whitespace, so that an ID matches however a partner echoes it.
std::string strip_angle_brackets(std::string_view message_id);

}  // namespace waybill::as2
