// A custom YAML writer, since yaml-cpp's emitter can neither preserve a block's final newline nor quote only
// where needed.
#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "gateway/config/files.hpp"
#include "gateway/config/limits.hpp"
#include "gateway/config/trading_file.hpp"

namespace waybill::config {
namespace {

constexpr std::string_view export_header_prefix = "# Exported from the configuration with digest ";

// Whether every YAML parser reads `text` unquoted as the same string.
bool is_plain_scalar(std::string_view text) {
  constexpr std::array reserved{"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
  const auto is_safe_char = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./:@").contains(static_cast<char>(c));
  };
  if (text.empty() || text.ends_with(':') || !std::ranges::all_of(text, is_safe_char)) return false;
  return std::isalpha(static_cast<unsigned char>(text.front())) != 0
             ? std::ranges::find(reserved, to_lowercase(text)) == reserved.end()
             : text.back() > '9' && parse_duration(text).has_value();
}

bool is_valid_block_scalar(std::string_view text) {
  return text.ends_with('\n') && !text.ends_with("\n\n") && text.front() > ' ' &&
         std::ranges::all_of(split(text, '\n'), is_printable);
}

std::string format_flow_scalar(std::string_view text) {
  return is_plain_scalar(text) ? std::string(text) : boost::json::serialize(boost::json::string_view(text));
}

bool is_multiline(const boost::json::value& value) {
  return (value.is_object() && !value.get_object().empty()) ||
         (value.is_array() && !value.get_array().empty());
}

// Continues the current line; further lines start with `indent`.
void write_yaml(const boost::json::value& value, const std::string& indent, std::string& out) {
  const auto child_indent = indent + "  ";
  const auto start_line = [&] { out += out.ends_with('\n') ? indent : ""; };
  if (const auto* text = value.if_string(); text != nullptr && is_valid_block_scalar(*text)) {
    out += "|\n";
    for (const auto line : split(std::string_view(*text).substr(0, text->size() - 1), '\n')) {
      out.append(indent).append(line) += '\n';
    }
  } else if (!is_multiline(value)) {
    out += (text != nullptr ? format_flow_scalar(*text) : boost::json::serialize(value)) + '\n';
  } else if (value.is_array()) {
    for (const auto& item : value.get_array()) {
      start_line();
      write_yaml(item, child_indent, out += "- ");
    }
  } else {
    for (const auto& entry : value.get_object()) {
      start_line();
      out += format_flow_scalar(entry.key()) + (is_multiline(entry.value()) ? ":\n" : ": ");
      write_yaml(entry.value(), child_indent, out);
    }
  }
}

}  // namespace

std::string format_trading_yaml(std::string_view json) {
  std::string yaml;
  write_yaml(boost::json::parse(json.empty() ? "{}" : json), "", yaml);
  return yaml;
}

std::string make_export_header(std::string_view document_digest) {
  return std::string(export_header_prefix).append(document_digest) + '\n';
}

std::string read_export_digest(const std::filesystem::path& file) {
  constexpr std::size_t digest_chars = 64;
  // A pipe cannot be read a second time.
  if (std::error_code ignored_error; !std::filesystem::is_regular_file(file, ignored_error)) return "";
  const auto text = read_file(file, limits::max_trading_config_bytes).value_or("");
  const auto start = text.find(export_header_prefix);
  return start == std::string::npos ? "" : text.substr(start + export_header_prefix.size(), digest_chars);
}

}  // namespace waybill::config
