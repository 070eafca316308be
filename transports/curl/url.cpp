#include "transports/curl/url.hpp"

#include <algorithm>

#include "gateway/base/strings.hpp"
#include "transports/curl/pool.hpp"

namespace waybill::curl {
namespace {

std::string get_url_part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const CurlString owned(text);
  return text ? text : "";
}

}  // namespace

std::string percent_encode(std::string_view text) {
  if (text.empty()) return {};
  const CurlString escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

Result<Url> Url::parse(const std::string& text, std::initializer_list<std::string_view> schemes,
                       const Fields& query) {
  const std::unique_ptr<CURLU, Deleter<curl_url_cleanup>> url(curl_url());
  auto code = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME);
  std::vector<std::string> pairs;
  for (const auto& [name, value] : query) pairs.push_back(percent_encode(name) + "=" + percent_encode(value));
  if (code == CURLUE_OK && !pairs.empty()) {
    code = curl_url_set(url.get(), CURLUPART_QUERY, join(pairs, "&").c_str(), CURLU_APPENDQUERY);
  }
  if (code != CURLUE_OK) {
    return fail(Code::configuration, std::string("the URL is not valid: ") + curl_url_strerror(code));
  }
  auto scheme = get_url_part(url.get(), CURLUPART_SCHEME);
  if (std::ranges::find(schemes, scheme) == schemes.end()) {
    return fail(Code::configuration, "the URL's scheme is " + quote(scheme) + "; it must be " +
                                         join({schemes.begin(), schemes.end()}, " or "));
  }
  return Url{get_url_part(url.get(), CURLUPART_URL), std::move(scheme),
             get_url_part(url.get(), CURLUPART_HOST) + ":" +
                 get_url_part(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT)};
}

}  // namespace waybill::curl
