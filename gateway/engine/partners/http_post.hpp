#pragma once

#include "gateway/engine/context.hpp"
#include "gateway/engine/sender.hpp"

// The HTTP POST to a partner, shared by the AS2 and plain HTTPS bindings.
namespace waybill::engine {

struct PartnerHttpResponse {
  int status = 0;
  Fields headers;
  Blob body;
  // "https://host/path answered 200"
  std::string summary;
};

// Succeeds for any HTTP status. Unless `may_be_reply` is set, only a prefix of the response body is stored.
Result<PartnerHttpResponse> post_to_partner(Context& context, const SendRequest& send_request,
                                            HttpClientRequest http_request, bool may_be_reply);
// Converts a status other than 2xx to the conversation's error.
Status check_partner_http_status(const PartnerHttpResponse& response);

// Whether the reply to this synchronous request is the HTTP response to its POST.
bool expects_synchronous_reply(const Conversation& conversation);

// Scheme, host and port; empty unless it is an http or https URL without credentials.
std::string get_url_origin(std::string_view url);
// Returns the normalized `url` if the agreement permits sending MDNs to it.
std::optional<std::string> approve_mdn_url(std::string_view url, const ResolvedAgreement& route);
bool has_query_parameter(std::string_view url, std::string_view name);

}  // namespace waybill::engine
