#pragma once

#include <initializer_list>
#include <string>

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

// URL parsing and percent-encoding with libcurl.
namespace waybill::curl {

struct Url {
  // Fails with Code::configuration unless the scheme is one of `schemes`. Appends `query`, encoded.
  static Result<Url> parse(const std::string& text, std::initializer_list<std::string_view> schemes,
                           const Fields& query = {});

  // May contain a password or a token, so errors name the peer instead.
  std::string text;
  std::string scheme;
  // host:port
  std::string peer;
};

// Percent-encodes all but letters, digits and "-._~".
std::string percent_encode(std::string_view text);

}  // namespace waybill::curl
