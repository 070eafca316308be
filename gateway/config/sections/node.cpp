#include "gateway/config/limits.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

Result<std::string> validate_subject_prefix(std::string_view text) {
  // Leaves space in a subject for the installation, the standard and the suffix.
  constexpr std::size_t max_chars = 64;
  for (const auto element : split(text, '.')) {
    if (is_valid_name(element) && text.size() <= max_chars) continue;
    return make_config_error(quote(text) + " is not a valid prefix",
                             "write names with dots between them, like AX.BC, in up to " +
                                 std::to_string(max_chars) + " characters");
  }
  return std::string(text);
}

Result<std::string> validate_database_url(std::string_view text) {
  if (iequals(text, "embedded")) return "embedded";
  if (text.starts_with("postgresql://") || text.starts_with("postgres://") ||
      (text.contains('=') && !text.contains("://"))) {
    return std::string(text);
  }
  return make_config_error("this does not name a PostgreSQL database",
                           "write `embedded`, or postgresql://user:password@host/name");
}

}  // namespace

void read_node(Reader& reader, NodeSettings& settings) {
  reader.require_key("installation", "name this gateway, like BC-ACME");
  reader.read_string("installation", settings.installation, validate_installation_name);
  reader.read_string("prefix", settings.prefix, validate_subject_prefix);
  settings.data_dir = *reader.get_context().base_directory / "data";
  reader.read_path("data_dir", settings.data_dir);
  reader.read_string("database", settings.database_url, validate_database_url);
  if (settings.database_url == "embedded") settings.database_url.clear();
  settings.key_file = settings.data_dir / "master.key";
  reader.read_path("key_file", settings.key_file);
  read_payloads(reader, settings);
  reader.read_duration("drain", settings.drain_timeout);
  read_ports(reader, settings);
  read_bridges(reader, settings);
  read_log_retention_and_alerts(reader, settings);
  reader.read_section(
      "messaging", [&](Reader& messaging_reader) { read_messaging(messaging_reader, settings.messaging); });
}

}  // namespace waybill::config
