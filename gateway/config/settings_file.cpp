#include "gateway/config/settings_file.hpp"

#include "gateway/base/limits.hpp"
#include "gateway/config/files.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {

Validated<NodeSettings> load_settings(const std::filesystem::path& file) {
  ReaderContext context;
  NodeSettings settings;
  WB_TRY(Reader::read(file, context, [&](Reader& reader) { read_node(reader, settings); }));
  return settings;
}

bool is_settings_file(const std::filesystem::path& file) {
  std::vector<Diagnostic> ignored_diagnostics;
  const auto tree =
      parse_tree(read_file(file, limits::max_trading_config_bytes).value_or(""), ignored_diagnostics);
  const auto has_key = [&](const char* key) { return tree && tree->entries.contains(key); };
  if (has_key("installation") || has_key("public") || has_key("private")) return true;
  return !has_key("hosts") && !has_key("partners") && !has_key("agreements") && file.stem() == "waybill";
}

}  // namespace waybill::config
