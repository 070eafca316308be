#include "gateway/config/validators.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/url/parse.hpp>
#include <numeric>

#include "gateway/base/limits.hpp"

namespace waybill::config {
namespace {

std::string normalize_keyword(std::string_view keyword) {
  auto result = to_lowercase(keyword);
  std::erase_if(result, [](char c) { return c == '-' || c == '_'; });
  return result;
}

std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    auto diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      diagonal =
          std::exchange(row[j + 1], std::min({row[j + 1] + 1, row[j] + 1, diagonal + (c == b[j] ? 0 : 1)}));
    }
  }
  return row.back();
}

Result<boost::urls::url_view> parse_url(std::string_view text, const StringList& schemes) {
  const auto url = boost::urls::parse_uri(text);
  if (!url || url->encoded_host().empty()) {
    return make_config_error("this is not a valid URL", "write it like " + schemes.front() +
                                                            "://host.example/path, with %20 for a space");
  }
  if (std::ranges::find(schemes, to_lowercase(url->scheme())) == schemes.end()) {
    return make_config_error("the URL's scheme does not fit here",
                             "start it with " + join(schemes, ":// or ") + "://");
  }
  if (url->has_port() && url->port_number() == 0) {
    return make_config_error("the URL's port is out of range", "use one from 1 to 65535");
  }
  return *url;
}

}  // namespace

Validator make_choice_validator(StringList choices, std::map<std::string, std::string> synonyms) {
  return [choices = std::move(choices),
          synonyms = std::move(synonyms)](std::string_view text) -> Result<std::string> {
    const auto normalized = normalize_keyword(text);
    for (const auto& keyword : choices) {
      if (text == keyword || normalized == normalize_keyword(keyword)) return keyword;
    }
    if (const auto synonym = synonyms.find(normalized); synonym != synonyms.end()) return synonym->second;
    return make_config_error(quote(text) + " is not allowed here",
                             (choices.size() == 1 ? "use " : "use one of ") + join(choices, ", "));
  };
}

Validator make_url_validator(StringList schemes) {
  return [schemes = std::move(schemes)](std::string_view text) -> Result<std::string> {
    const auto url = WB_TRY(parse_url(text, schemes));
    if (url.has_userinfo()) {
      return make_config_error("the URL holds credentials, which would be stored and shown in the clear",
                               "give them as `user` and `password`");
    }
    return to_lowercase(url.scheme()).append(text.substr(url.scheme().size()));
  };
}

Result<std::string> validate_proxy_url(std::string_view text) {
  WB_TRY(parse_url(text, {"http", "https", "socks5", "socks5h"}));
  return std::string(text);
}

Result<std::string> validate_name(std::string_view text) {
  if (is_valid_name(text)) return std::string(text);
  return make_config_error(quote(text) + " is not a valid name",
                           "use up to " + std::to_string(limits::max_name_chars) +
                               " letters, digits, '.', '_' and '-', starting with a letter or digit");
}

Result<std::string> validate_installation_name(std::string_view text) {
  if (!text.contains('.')) return validate_name(text);
  return make_config_error(quote(text) + " has a dot, but must be one element of a subject",
                           "use '-' instead");
}

Validator make_ascii_validator(std::size_t max_chars) {
  return [max_chars](std::string_view text) -> Result<std::string> {
    const bool is_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
    if (is_ascii && !text.empty() && text.size() <= max_chars) return std::string(text);
    return make_config_error(quote(text) + " is not allowed here",
                             fmt::format("use 1 to {} ASCII characters", max_chars));
  };
}

Result<std::string> validate_as2_id(std::string_view text) {
  return make_ascii_validator(limits::max_name_chars)(text);
}

Result<std::string> validate_tls_mode(std::string_view text) {
  // Tools that follow YAML 1.1 rewrite `off` as `false`.
  return make_choice_validator({"required", "off"}, {{"false", "off"}, {"no", "off"}})(text);
}

std::string suggest_correction(std::string_view keyword, const StringList& candidates,
                               const std::string& fallback) {
  const auto normalized = normalize_keyword(keyword.substr(0, limits::max_name_chars));
  auto best = fallback;
  std::size_t best_distance = normalized.size() < 4 ? 2 : 3;
  for (const auto& candidate : candidates) {
    const auto distance = compute_edit_distance(normalized, normalize_keyword(candidate));
    if (distance >= best_distance) continue;
    best_distance = distance;
    best = "did you mean " + quote(candidate) + "?";
  }
  return best;
}

}  // namespace waybill::config
