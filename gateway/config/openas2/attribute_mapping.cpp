#include "gateway/config/openas2/attribute_mapping.hpp"

#include <algorithm>

namespace waybill::config::openas2 {
namespace {

constexpr std::array mapped_attributes{"protocol",
                                       "as2_url",
                                       "sign",
                                       "encrypt",
                                       "compression_type",
                                       "compression_mode",
                                       "as2_mdn_to",
                                       "as2_mdn_options",
                                       "as2_receipt_option",
                                       "reject_unsigned_messages"};
constexpr std::array mapped_send_attributes{"http_user", "http_password", "https_client_keystore",
                                            "https_client_keystore_password", "https_client_cert_alias"};

// Whether Waybill already behaves as the attribute specifies, without a setting.
bool is_default_behavior(std::string_view name, std::string_view value) {
  if (name == "content_transfer_encoding") return iequals(value, "binary");
  if (name == "remove_cms_algorithm_protection_attrib" || name == "prevent_canonicalization_for_mic" ||
      name == "prevent_chunking" || name == "no_chunked_max_size") {
    return true;
  }
  return value.empty() || (iequals(value, "false") && name != "quote_send_file_name");
}

}  // namespace

Fields map_send_attributes(const Partnership& partnership) {
  const auto get_attribute = [&](const char* name) {
    return std::string(trim(partnership.attributes.get(name)));
  };
  const auto lowercase_or_none = [](const std::string& text) {
    return text.empty() ? "none" : to_lowercase(text);
  };
  Fields send{{"transport", "as2"},
              {"url", get_attribute("as2_url")},
              {"sign", lowercase_or_none(get_attribute("sign"))},
              {"encrypt", lowercase_or_none(get_attribute("encrypt"))}};
  if (lowercase_or_none(get_attribute("compression_type")) != "none") {
    send.add("compress", iequals(get_attribute("compression_mode"), "compress-after-signing")
                             ? "after-signing"
                             : "before-signing");
  }
  const bool requests_mdn = partnership.attributes.find("as2_mdn_to").has_value();
  send.add("receipt", !requests_mdn                                 ? "none"
                      : get_attribute("as2_receipt_option").empty() ? "sync"
                                                                    : "async");
  if (requests_mdn && !to_lowercase(get_attribute("as2_mdn_options")).contains("pkcs7-signature"))
    send.add("signed_receipt", "false");
  send.set_unless_empty("user", get_attribute("http_user"));
  send.set_unless_empty("password", partnership.attributes.get("http_password"));
  return send;
}

std::vector<std::string> list_unmapped_attributes(const Partnership& partnership, bool is_outbound) {
  std::vector<std::string> names;
  for (const auto& [name, value] : partnership.attributes) {
    const bool is_mapped = std::ranges::count(mapped_attributes, name) > 0 ||
                           (is_outbound && std::ranges::count(mapped_send_attributes, name) > 0);
    if (!is_mapped && !is_default_behavior(name, trim(value))) names.push_back(escape_unprintable(name));
  }
  if (partnership.is_polled) names.emplace_back("pollerConfig");
  std::ranges::sort(names);
  return names;
}

std::string get_attribute_or_property(const Installation& installation, const Partnership& partnership,
                                      std::string_view name) {
  return std::string(
      partnership.attributes.find(name).value_or(installation.properties.find(name).value_or("")));
}

}  // namespace waybill::config::openas2
