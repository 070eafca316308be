#include "protocols/mime/encoded_words.hpp"

#include <gmime/gmime.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "gateway/base/strings.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/headers.hpp"

namespace waybill::mime {
namespace {

void initialize_gmime() {
  static std::once_flag once;
  std::call_once(once, g_mime_init);
}

std::string adopt_glib_string(char* text) {
  const std::unique_ptr<char, decltype(&g_free)> owned(text, g_free);
  return text ? text : "";
}

bool needs_no_encoding(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c < 0x7f; }) && trim(text) == text &&
         !text.contains("=?");
}

}  // namespace

std::string encode_words(std::string_view text) {
  // One word however long, since headers are never folded.
  return needs_no_encoding(text) ? std::string(text) : "=?UTF-8?B?" + to_base64(text) + "?=";
}

std::string decode_words(std::string_view value) {
  std::string text(value);
  if (!value.contains("=?") && is_printable(value)) return text;
  initialize_gmime();
  std::ranges::replace(text, '\0', '?');
  return adopt_glib_string(g_mime_utils_header_decode_text(nullptr, text.c_str()));
}

std::string get_extended_parameter(const Fields& parameters, std::string_view name) {
  const auto prefix = std::string(name) + '*';
  std::vector<std::string> sections;
  for (const auto& [key, value] : parameters) {
    if (to_lowercase(key).starts_with(prefix)) sections.push_back(key + '=' + quote_string(value));
  }
  if (sections.empty()) return {};
  initialize_gmime();
  auto text = join(sections, "; ");
  std::ranges::replace(text, '\0', '?');
  const std::unique_ptr<GMimeParamList, decltype(&g_object_unref)> list(
      g_mime_param_list_parse(nullptr, text.c_str()), g_object_unref);
  auto* parameter = list ? g_mime_param_list_get_parameter(list.get(), std::string(name).c_str()) : nullptr;
  const char* value = parameter ? g_mime_param_get_value(parameter) : nullptr;
  return value ? value : "";
}

std::string write_parameter(std::string_view name, std::string_view value) {
  if (needs_no_encoding(value) && !value.contains('"')) return std::string(name) + '=' + quote_string(value);
  return std::string(name) + "*=UTF-8''" +
         adopt_glib_string(g_uri_escape_string(std::string(value).c_str(), nullptr, FALSE));
}

std::vector<std::string> parse_addresses(const std::string& value) {
  initialize_gmime();
  const std::unique_ptr<InternetAddressList, decltype(&g_object_unref)> list(
      internet_address_list_parse(nullptr, value.c_str()), g_object_unref);
  std::vector<std::string> addresses;
  for (int i = 0; list && i < internet_address_list_length(list.get()); ++i) {
    auto* address = internet_address_list_get_address(list.get(), i);
    if (INTERNET_ADDRESS_IS_MAILBOX(address))
      addresses.push_back(to_lowercase(internet_address_mailbox_get_addr(INTERNET_ADDRESS_MAILBOX(address))));
  }
  return addresses;
}

}  // namespace waybill::mime
