#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "db/backup/backup.hpp"
#include "db/embedded/postgres.hpp"
#include "db/sql/migrate.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "gateway/cli/backup/backup_commands.hpp"
#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/cli/payload_store_factory.hpp"
#include "gateway/cli/process.hpp"
#include "gateway/client/file.hpp"
#include "gateway/config/files.hpp"
#include "gateway/engine/cluster/join.hpp"

namespace waybill::cli {
namespace {

Result<Stream> open_backup(const std::filesystem::path& path) {
  if (std::error_code ignored_error; path == "-" || std::filesystem::is_other(path, ignored_error))
    return fail(Code::bad_request,
                "a backup is checked before it is restored, so it must be a file, not a pipe");
  const auto file = WB_TRY(client::File::open(path));
  const auto size = WB_TRY(file->size());
  return client::make_file_stream(file, 0, size);
}

Status check_restore_target(const NodeSettings& settings, const BackupManifest& manifest) {
  if (settings.installation != manifest.installation) {
    return fail(Code::configuration,
                fmt::format("the backup is of the installation {}, and the settings say {}",
                            quote(manifest.installation), quote(settings.installation)));
  }
  if (struct stat directory_stat{};
      stat(settings.data_dir.c_str(), &directory_stat) == 0 && geteuid() == 0 && directory_stat.st_uid != 0) {
    return fail(Code::configuration,
                fmt::format("{} belongs to user {}, who could not read what root restores; "
                            "run this as that user",
                            quote(settings.data_dir.string()), directory_stat.st_uid));
  }
  return {};
}

// The same key may already exist, from an interrupted restore or from key provisioning.
Result<bool> has_matching_key(const std::filesystem::path& file, std::string_view key) {
  if (std::error_code ignored_error; !std::filesystem::exists(file, ignored_error)) return false;
  if (const auto existing_key = config::read_file(file, limits::kib);
      existing_key && trim(*existing_key) == trim(key))
    return true;
  return fail(Code::conflict,
              "the key_file " + quote(file.string()) +
                  " is not the backup's, and restore overwrites nothing; give it a new data_dir "
                  "or key_file");
}

Status store_payload(PayloadStore& store, Id id, Source& content) {
  const auto writer = store.create_with_id(id);
  WB_TRY(copy(content, *writer));
  const auto blob = WB_TRY(writer->finish());
  WB_TRY(blob.get_storage().sync());
  blob.get_storage().retain();
  return {};
}

// The database is loaded last, in one transaction. Until it commits, the restore can safely be repeated.
Status restore_installation(const NodeSettings& settings, const BackupManifest& manifest,
                            const Stream& file) {
  WB_TRY(check_restore_target(settings, manifest));
  const bool has_key_file = WB_TRY(has_matching_key(settings.key_file, manifest.master_key));
  std::unique_ptr<db::EmbeddedPostgres> postgres;
  if (settings.database_url.empty()) postgres = WB_TRY(db::EmbeddedPostgres::start(settings.data_dir));
  const auto database =
      WB_TRY(db::EmptyDatabase::claim(postgres ? postgres->get_connection_string() : settings.database_url));
  const auto store = WB_TRY(open_configured_payload_store(settings));
  // Two installations sharing a store would treat each other's payloads as orphans. A store without this
  // marker file is adopted at the first start.
  if (WB_TRY(store->read_marker_file(engine::store_marker_file))) {
    return fail(Code::conflict, "the payload store " + store->get_location() +
                                    " belongs to an installation; give `payloads` a new directory or prefix");
  }
  if (!has_key_file) {
    WB_TRY(config::create_files(
        settings.key_file.parent_path(),
        {{settings.key_file.filename(), manifest.master_key, config::private_file_mode}}));
  }
  WB_TRY(read_payloads(file, std::bind_front(store_payload, std::ref(*store))));
  return database->load(std::chrono::floor<Duration>(get_wall_time() - manifest.created_at),
                        std::bind_front(read_dump, file));
}

}  // namespace

Status restore_backup(const Arguments& arguments) {
  std::optional<NodeSettings> settings;
  if (!arguments.has("--check")) settings = WB_TRY(load_node_settings(arguments));
  const auto path = arguments.get_string("FILE");
  const auto file = WB_TRY(open_backup(path));
  const auto backup = verify_backup(file);
  if (!backup)
    return fail(backup.error().code, quote(path) + " is not a whole backup: " + backup.error().message);
  WB_TRY(db::check_schema_version(backup->manifest.schema_version));
  initialize_process(LogLevel::warning);
  if (settings) WB_TRY(restore_installation(*settings, backup->manifest, file));
  print_line((settings ? "Restored " : "A whole backup of ") + format_backup_summary(*backup));
  if (settings)
    print_line("The gateway will start with sending and polling suspended, until `waybill resume`.");
  return {};
}

}  // namespace waybill::cli
