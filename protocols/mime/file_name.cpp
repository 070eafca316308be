#include <algorithm>

#include "gateway/base/strings.hpp"
#include "protocols/mime/document.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/mime/limits.hpp"

namespace waybill::mime {
namespace {

std::string read_file_name_parameter(const Fields& headers, std::string_view header,
                                     std::string_view parameter) {
  const auto parameters =
      ParameterizedValue::parse(unfold_header(headers.find(header).value_or(""))).parameters;
  if (const auto name = get_extended_parameter(parameters, parameter); !name.empty())
    return sanitize_file_name(name);
  auto name = parameters.find(parameter).value_or("");
  while (name.size() >= 2 && name.starts_with('"') && name.ends_with('"'))
    name = name.substr(1, name.size() - 2);
  return sanitize_file_name(decode_words(name));
}

}  // namespace

std::string sanitize_file_name(std::string_view name) {
  auto base_name = escape_unprintable(name.substr(name.find_last_of("/\\") + 1));
  // Escaping unprintable characters must not reintroduce a path separator.
  std::ranges::replace(base_name, '\\', '_');
  if (base_name.size() > limits::max_file_name_bytes) {
    // Keeps the end, which has the extension and usually distinguishes similar names.
    auto start = base_name.size() - limits::max_file_name_bytes;
    while ((base_name[start] & 0xc0) == 0x80) ++start;
    base_name.erase(0, start);
  }
  return base_name == "." || base_name == ".." ? "" : base_name;
}

std::string get_file_name(const Fields& headers) {
  const auto name = read_file_name_parameter(headers, "Content-Disposition", "filename");
  return name.empty() ? read_file_name_parameter(headers, "Content-Type", "name") : name;
}

std::string format_content_disposition(std::string_view file_name) {
  return file_name.empty() ? "attachment" : "attachment; " + write_parameter("filename", file_name);
}

}  // namespace waybill::mime
