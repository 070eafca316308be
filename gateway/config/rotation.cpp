#include "gateway/config/rotation.hpp"

#include <fmt/core.h>

#include "gateway/base/id.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/config/files.hpp"
#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/syntax/tree.hpp"
#include "gateway/config/validators.hpp"

namespace waybill::config {
namespace {

Tree find_element(Tree tree, const StringList& path) {
  for (const auto& key : path) {
    if (tree) tree = tree->entries.contains(key) ? tree->entries.at(key).value : nullptr;
  }
  return tree;
}

// Inserts before the first item, since `from`, not the list order, selects the active key.
std::string prepend_list_item(std::string text, Position list_position, const std::string& item) {
  std::size_t line_start = 0;
  for (int line_number = 1; line_number < list_position.line; ++line_number)
    line_start = text.find('\n', line_start) + 1;
  const auto list_start =
      std::min(text.find_first_of("[-", line_start + list_position.column - 1), text.size());
  if (text[list_start] == '[') return text.insert(list_start + 1, item + ", ");
  line_start = text.rfind('\n', list_start) + 1;
  return text.insert(line_start, fmt::format("{}- {}{}", std::string(list_start - line_start, ' '), item,
                                             text.contains("\r\n") ? "\r\n" : "\n"));
}

Status replace_file(const std::filesystem::path& file, std::string_view text) {
  std::error_code error;
  const auto target = canonical(file, error);
  const auto temp_path = target.string() + '.' + Id::make().text();
  WB_TRY(create_file(temp_path, text, static_cast<unsigned>(status(target, error).permissions())));
  std::filesystem::rename(temp_path, target, error);
  if (error) return fail(Code::storage, "cannot replace " + quote(file.string()) + ": " + error.message());
  return {};
}

}  // namespace

Result<std::filesystem::path> add_next_key(const std::filesystem::path& trading_file, const std::string& host,
                                           Time from) {
  WB_TRY(validate_name(host));
  const auto text = read_file(trading_file, limits::max_trading_config_bytes);
  if (!text)
    return make_config_error(quote(trading_file.string()) + ": " + text.error().message,
                             "name trading.yaml with --file");
  std::vector<Diagnostic> diagnostics;
  const auto tree = parse_tree(*text, diagnostics);
  if (!diagnostics.empty())
    return fail(Code::configuration, quote(trading_file.string()) + ": " + diagnostics.front().format());
  const auto keys = find_element(tree, {"hosts", host, "keys"});
  if (!keys || keys->items.empty()) {
    return make_config_error(fmt::format("{} has no host {} with keys", quote(trading_file.string()), host),
                             "check the name, or make a first key with `waybill cert create`");
  }
  const auto stem = host + '-' + format_date(from);
  const auto item = fmt::format(R"({{"certificate": "{0}.crt", "key": "{0}.key", "from": "{1}"}})", stem,
                                format_time(from));
  const auto updated_text = prepend_list_item(*text, keys->position, item);
  const auto updated_keys = find_element(parse_tree(updated_text, diagnostics), {"hosts", host, "keys"});
  if (!diagnostics.empty() || !updated_keys || updated_keys->items.size() != keys->items.size() + 1)
    return make_config_error("the host's keys are written in a way that cannot be added to",
                             "use `waybill cert create`, and list it yourself");

  const auto as2_id = find_element(tree, {"hosts", host, "as2_id"});
  const auto pair =
      WB_TRY(generate_self_signed(as2_id && !as2_id->text.contains("${") ? as2_id->text : host));
  const auto directory = trading_file.has_parent_path() ? trading_file.parent_path() : ".";
  WB_TRY(create_files(directory, {{stem + ".key", pair.key, private_file_mode},
                                  {stem + ".crt", pair.certificate, public_file_mode}}));
  WB_TRY(replace_file(trading_file, updated_text));
  return directory / (stem + ".crt");
}

}  // namespace waybill::config
