#include "gateway/model/file_names.hpp"

#include <algorithm>
#include <ranges>

#include "gateway/base/fields.hpp"
#include "gateway/base/strings.hpp"

namespace waybill {
namespace {

// Windows rejects these characters, and some FTP servers expand them.
constexpr std::string_view unsafe_name_chars = "/\\:*?\"<>|";
// File systems allow 255 bytes.
constexpr std::size_t max_file_name_bytes = 190;

Fields make_mask_variables(const FileNameVariables& inputs) {
  const auto& name = inputs.file_name.empty() ? inputs.transaction_id : inputs.file_name;
  const auto dot = std::min(name.rfind('.'), name.size());
  const auto time = format_time(inputs.time);
  return {{"TpName", inputs.partner},
          {"HostName", inputs.host},
          {"DocID", inputs.transaction_id},
          {"GUID", inputs.conversation.text()},
          {"FileName", name},
          {"FileStem", name.substr(0, dot)},
          {"FileExt", name.substr(dot)},
          {"YYYY", time.substr(0, 4)},
          {"YY", time.substr(2, 2)},
          {"MM", time.substr(5, 2)},
          {"DD", time.substr(8, 2)},
          {"HH", time.substr(11, 2)},
          {"MI", time.substr(14, 2)},
          {"SS", time.substr(17, 2)},
          {"NNN", time.substr(20, 3)}};
}

std::string sanitize_file_name(std::string_view text) {
  auto name = escape_unprintable(text);
  std::ranges::replace_if(name, [](char c) { return unsafe_name_chars.contains(c); }, '_');
  if (name.size() > max_file_name_bytes) {
    // Truncates the start, to preserve the extension.
    auto start = name.size() - max_file_name_bytes;
    while ((name[start] & 0xc0) == 0x80) ++start;
    name.erase(0, start);
  }
  if (name.empty()) return "_";
  if (std::string_view(".-~ ").contains(name.front())) name.front() = '_';
  if (name.back() == '.' || name.back() == ' ') name.back() = '_';
  return name;
}

}  // namespace

Result<std::string> expand_mask(std::string_view mask, const FileNameVariables& inputs) {
  if (mask.empty() || mask.find_first_of(unsafe_name_chars) != std::string_view::npos) {
    return fail(Code::configuration, "a file's name cannot be empty or hold any of " +
                                         std::string(unsafe_name_chars) + "; put the directory in `url`");
  }
  const auto variables = make_mask_variables(inputs);
  std::string name;
  for (auto start = mask.find("#("); start != std::string_view::npos; start = mask.find("#(")) {
    const auto end = mask.find(')', start);
    const auto variable = mask.substr(start + 2, end - start - 2);
    const auto value = variables.find(variable);
    if (!value || end == std::string_view::npos) {
      const auto variable_names = std::views::keys(variables);
      return fail(Code::configuration, "there is no variable " + quote(variable) +
                                           "; write #(NAME) with one of " +
                                           join({variable_names.begin(), variable_names.end()}, ", "));
    }
    name.append(mask.substr(0, start)).append(*value);
    mask.remove_prefix(end + 1);
  }
  return sanitize_file_name(name.append(mask));
}

std::string add_name_tag(std::string_view name, std::string_view tag) {
  const auto dot = std::min(name.find('.', 1), name.size());
  return std::string(name.substr(0, dot)).append("-").append(tag).append(name.substr(dot));
}

std::string_view strip_pgp_suffix(std::string_view name) {
  const auto dot = std::min(name.rfind('.'), name.size());
  const auto suffix = to_lowercase(name.substr(dot));
  return suffix == ".pgp" || suffix == ".gpg" || suffix == ".asc" ? name.substr(0, dot) : name;
}

}  // namespace waybill
