#include <fmt/core.h>
#include <unistd.h>

#include "db/backup/backup.hpp"
#include "db/embedded/postgres.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "gateway/cli/backup/backup_commands.hpp"
#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/documents.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/cli/payload_store_factory.hpp"
#include "gateway/cli/process.hpp"
#include "gateway/client/file.hpp"
#include "gateway/config/files.hpp"
#include "protocols/cms/vault.hpp"

namespace waybill::cli {
namespace {

// A consistent snapshot of one installation, to be written as a backup.
class BackupSource {
 public:
  Status open(const NodeSettings& settings) {
    auto key = config::read_file(settings.key_file, limits::kib);
    const auto vault = key ? cms::open_vault(*key) : std::unexpected(key.error());
    if (!vault) {
      return fail(Code::configuration, "there is nothing to back up without the key_file " +
                                           quote(settings.key_file.string()) + ": " + vault.error().message);
    }
    if (settings.database_url.empty())
      postgres_ = WB_TRY(db::EmbeddedPostgres::attach_or_start(settings.data_dir));
    snapshot_ =
        WB_TRY(db::Snapshot::create(postgres_ ? postgres_->get_connection_string() : settings.database_url,
                                    (*vault)->derive_key("audit")));
    summary_.manifest = {settings.installation, snapshot_->get_schema_version(), get_wall_time(),
                         *std::move(key)};
    store_ = WB_TRY(open_configured_payload_store(settings));
    return {};
  }

  Status write_to(Sink& out) {
    BackupWriter writer(out, summary_.manifest.created_at);
    WB_TRY(writer.begin(summary_.manifest));
    WB_TRY(snapshot_->dump(writer));
    for (const auto id : snapshot_->get_stored_payload_ids()) {
      const auto size = WB_TRY(store_->get_blob_size(id));
      if (!size) {
        print_notice(fmt::format("The payload {} is missing from {}.", id.text(), store_->get_location()));
        continue;
      }
      WB_TRY(writer.add_payload(id, store_->find({id, 0, *size}).to_stream()));
      ++summary_.payload_count;
    }
    summary_.digest = WB_TRY(writer.close());
    return {};
  }

  // A payload that was already missing does not abort the backup, but is reported as an error.
  Status report_result() const {
    print_notice("Saved " + format_backup_summary(summary_));
    const auto missing_count = std::ssize(snapshot_->get_stored_payload_ids()) - summary_.payload_count;
    if (missing_count == 0) return {};
    return fail(Code::storage,
                fmt::format("the backup was written, but lacks {} of the payloads; `waybill audit "
                            "verify` names their conversations",
                            missing_count));
  }

 private:
  std::unique_ptr<db::EmbeddedPostgres> postgres_;
  std::unique_ptr<db::Snapshot> snapshot_;
  std::unique_ptr<PayloadStore> store_;
  BackupSummary summary_;
};

class InterruptibleSink final : public Sink {
 public:
  explicit InterruptibleSink(Sink& out) : out_(out) { install_stop_signal_handlers(); }
  Status write(std::string_view bytes) override {
    return is_stop_signalled() ? fail(Code::cancelled, "the backup was interrupted") : out_.write(bytes);
  }

 private:
  Sink& out_;
};

Status write_via_temp_file(const std::filesystem::path& temp_path, const std::filesystem::path& path,
                           BackupSource& backup_source) {
  const auto file = WB_TRY(client::File::open(temp_path, O_WRONLY | O_CREAT | O_EXCL));
  InterruptibleSink out(*file);
  WB_TRY(backup_source.write_to(out));
  WB_TRY(file->sync());
  if (!rename_without_replacing(temp_path, path)) return file->make_errno_error("rename");
  return client::sync_parent_directory(path);
}

}  // namespace

Status create_backup(const Arguments& arguments) {
  const auto settings = WB_TRY(load_node_settings(arguments));
  const std::filesystem::path path = arguments.get_string("FILE");
  if (path == "-" && isatty(STDOUT_FILENO) != 0)
    return fail(Code::bad_request, "a backup is not written to a terminal; name a file, or use a pipe");
  if (std::error_code ignored_error; path != "-" && std::filesystem::exists(path, ignored_error))
    return fail(Code::conflict, quote(path.string()) + " exists already, and is never overwritten");
  initialize_process(LogLevel::warning);
  BackupSource backup_source;
  WB_TRY(backup_source.open(settings));
  if (path == "-") {
    WB_TRY(backup_source.write_to(*client::File::duplicate_standard_stream(STDOUT_FILENO)));
  } else {
    const auto temp_path = path.parent_path() / ("." + Id::make().text() + ".part");
    const auto write_status = write_via_temp_file(temp_path, path, backup_source);
    unlink(temp_path.c_str());
    WB_TRY(write_status);
  }
  return backup_source.report_result();
}

}  // namespace waybill::cli
