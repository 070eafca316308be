#include <fmt/core.h>

#include "gateway/base/strings.hpp"
#include "gateway/cli/help/generators.hpp"

namespace waybill::cli {
namespace {

constexpr std::string_view man_page_header =
    R"(.TH WAYBILL 1 "" "Waybill )" WAYBILL_VERSION R"(" "User Commands"
.SH NAME
waybill \- an open B2B gateway
.SH SYNOPSIS
.B waybill
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Waybill trades documents with partners over AS2, HTTPS, FTP, SFTP and mail,
hands them to private processes as certified messages,
and keeps every conversation in PostgreSQL.
.B waybill serve
is the gateway, and most other commands talk to it.
Results go to standard output, and all else to standard error.
.SH OPTIONS
These may stand before or after any command.
)";

constexpr std::string_view man_page_footer = R"(.SH EXIT STATUS
0 on success, 1 on failure, and 2 for a command line that cannot be read.
.SH FILES
.TP
.I /etc/waybill/waybill.yaml
The settings with which waybill.service runs.
.TP
.I /var/lib/waybill
Its data.
.SH SEE ALSO
The manual in
.IR /usr/share/doc/waybill/docs .
)";

std::string escape_roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  }
  return escaped;
}

std::string format_option_usage(const Option& option) {
  if (is_positional(option))
    return fmt::format("\\fI{}\\fR{}", escape_roff(option.names), option.is_repeatable ? "..." : "");
  std::vector<std::string> names;
  for (const auto name : split(option.names, ',')) names.push_back("\\fB" + escape_roff(name) + "\\fR");
  return join(names, ", ") +
         (option.value_name.empty() ? "" : " \\fI" + escape_roff(option.value_name) + "\\fR");
}

std::string format_option_list(const std::vector<Option>& options) {
  std::string list;
  for (const auto& option : options)
    list += fmt::format(".TP\n{}\n{}.\n", format_option_usage(option), escape_roff(option.help));
  return list;
}

}  // namespace

std::string generate_man_page(const Commands& commands, const std::vector<Option>& common_options) {
  auto page = std::string(man_page_header) + format_option_list(common_options) + ".SH COMMANDS\n";
  for (const auto& command : commands) {
    if (command.run == nullptr) continue;
    page += ".SS waybill " + escape_roff(command.name);
    for (const auto& option : command.options) {
      if (option.required) page += ' ' + format_option_usage(option);
      if (!option.required && is_positional(option)) page += " [" + format_option_usage(option) + ']';
    }
    page += '\n' + escape_roff(command.help) + ".\n" + format_option_list(command.options);
  }
  return page += man_page_footer;
}

}  // namespace waybill::cli
