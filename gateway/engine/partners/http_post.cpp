#include "gateway/engine/partners/http_post.hpp"

#include <fmt/core.h>

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include "gateway/base/limits.hpp"
#include "gateway/base/read_ahead.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/partners/inbound_service.hpp"

namespace waybill::engine {
namespace {

// A fully sent request cannot be withdrawn, so after cancellation its response is awaited for this long.
constexpr std::chrono::seconds abort_grace_period{2};

std::optional<boost::urls::url> normalize_url(std::string_view text) {
  const auto parsed = boost::urls::parse_absolute_uri(text);
  if (!parsed || parsed->has_userinfo() || parsed->encoded_host().empty()) return std::nullopt;
  boost::urls::url url = *parsed;
  url.normalize();
  if (url.scheme() != "http" && url.scheme() != "https") return std::nullopt;
  if (url.port() == (url.scheme() == "http" ? "80" : "443")) url.remove_port();
  return url;
}

bool is_under_base_url(const boost::urls::url& url, const boost::urls::url& base) {
  const std::string path = url.path() + '/';
  std::string base_path = base.path();
  if (!base_path.ends_with('/')) base_path += '/';
  return url.encoded_origin() == base.encoded_origin() && path.starts_with(base_path) &&
         !path.contains("/../");
}

}  // namespace

bool expects_synchronous_reply(const Conversation& conversation) {
  return conversation.role == Role::initiator && is_synchronous(conversation);
}

Result<PartnerHttpResponse> post_to_partner(Context& context, const SendRequest& send_request,
                                            HttpClientRequest http_request, bool may_be_reply) {
  if (may_be_reply) http_request.endpoint.timeout += send_request.conversation.reply_timeout;
  http_request.body = ReadAheadSource::wrap(std::move(http_request.body));
  // An MDN with its certificates is a few kilobytes, and an error page is not much larger.
  if (!may_be_reply) http_request.max_response_bytes = limits::max_inline_blob_bytes;
  std::optional<Time> abort_at;
  http_request.on_progress = [&](std::uint64_t sent_bytes, std::uint64_t) {
    if (!abort_at && send_request.is_cancelled()) {
      // A stopping node has already waited for its drain period.
      const bool has_grace = sent_bytes >= http_request.body.size && context.cluster.check_not_draining();
      abort_at = now() + (has_grace ? abort_grace_period : Duration::zero());
    }
    return now() < abort_at.value_or(Time::max());
  };
  const auto writer = context.blob_store.create();
  auto http_response = WB_TRY(context.http.send_request(http_request, *writer));
  auto body = WB_TRY(writer->finish());
  // The query string may contain a secret.
  const auto url_without_query = split(http_request.endpoint.url, '?').front();
  return PartnerHttpResponse{http_response.status, without_credentials(std::move(http_response.headers)),
                             std::move(body),
                             fmt::format("{} answered {}", url_without_query, http_response.status)};
}

Status check_partner_http_status(const PartnerHttpResponse& response) {
  if (response.status >= 200 && response.status < 300) return {};
  const auto body_prefix = response.body.slice(0, std::min<std::uint64_t>(response.body.size(), limits::kib))
                               .read(limits::kib)
                               .value_or("");
  const auto reason =
      trim(body_prefix).empty() ? response.summary : response.summary + ": " + quote(trim(body_prefix));
  if (parse_integer(response.headers.get(status_header)) == std::to_underlying(Code::no_reply_in_time))
    return fail(Code::no_reply_in_time, reason);
  if (response.status < 300 || response.status >= 500)
    return make_transient_error(Code::no_http_response, reason);
  return std::unexpected(
      Error{static_cast<Code>(response.status), reason, response.status == 408 || response.status == 429});
}

std::string get_url_origin(std::string_view url) {
  const auto normalized_url = normalize_url(url);
  return normalized_url ? std::string(normalized_url->encoded_origin()) : "";
}

std::optional<std::string> approve_mdn_url(std::string_view url, const ResolvedAgreement& route) {
  const auto requested_url = normalize_url(url);
  if (!requested_url) return std::nullopt;
  const auto& send_settings = route.agreement.send;
  bool is_approved = send_settings && get_url_origin(send_settings->endpoint.url) == get_url_origin(url);
  for (const auto& entry : route.find_receive_settings(Transport::as2)->allowed_mdn_urls) {
    const auto base = normalize_url(entry);
    is_approved = is_approved || (base && is_under_base_url(*requested_url, *base));
  }
  if (!is_approved) return std::nullopt;
  return std::string(requested_url->buffer());
}

bool has_query_parameter(std::string_view url, std::string_view name) {
  const auto parsed = boost::urls::parse_uri(url);
  return parsed && parsed->params().contains(name, boost::urls::ignore_case);
}

}  // namespace waybill::engine
