#pragma once

#include "gateway/config/trading_file.hpp"
#include "gateway/engine/engine.hpp"
#include "gateway/interfaces/revisions.hpp"
#include "gateway/interfaces/vault.hpp"

namespace waybill::api {

struct ApplyResult {
  std::int64_t revision = 0;
  bool is_stored = false;
  std::vector<std::string> changes;
  // If not empty, nothing was changed.
  std::vector<config::Diagnostic> diagnostics;
  // Dry run only: the reasons why the change would be rejected.
  std::vector<std::string> warnings;
};

struct ApplyOptions {
  bool dry_run = false;
  // Discards the backlogs of the listeners, and the open work of the agreements, that the change removes.
  bool discard = false;
  std::string author;
  // The revision on which the change is based. The change is rejected if that is no longer the latest.
  std::optional<std::int64_t> base_revision;
  // Set by `waybill apply`. Unless `force` is set, the change is rejected if it overwrites one from the
  // console or the API.
  bool is_from_file = false;
  bool force = false;
  // The digest of the document that the file was exported from, if any.
  std::string export_digest;
};

// Stores revisions of the trading configuration, and keeps the engine on the latest one, whichever node
// stored it. Thread-safe. It owns a periodic refresh task; the revision store, the vault and the engine must
// outlive it.
class ConfigManager : NonCopyable {
 public:
  static Result<std::unique_ptr<ConfigManager>> start(RevisionStore& revisions, const Vault& vault,
                                                      engine::Engine& engine);
  ConfigManager(RevisionStore& revisions, const Vault& vault, engine::Engine& engine)
      : revisions_(revisions), vault_(vault), engine_(engine), context_(engine.context) {}
  ~ConfigManager() override;

  // Returns once all nodes have loaded the new revision, or after waiting 10 s for them.
  Result<ApplyResult> apply(std::string_view text, const ApplyOptions& options);
  // Applies a previous revision again, with the secrets that it had.
  Result<ApplyResult> restore(const Revision& previous, const ApplyOptions& options);
  RevisionStore& get_revision_store() const { return revisions_; }
  // The canonical document, which contains no secrets.
  Result<std::string> get_document();
  std::int64_t get_revision_number() const { return revision_number_; }

 private:
  Status load_latest_revision();
  Result<config::Secrets> decrypt_secrets(const Revision& stored_revision) const;
  Status check_base_revision(const ApplyOptions& options) const;
  config::Validated<config::TradingDocument> read_document(std::string_view text,
                                                           const config::Secrets& secrets) const;
  Result<ApplyResult> apply_document(config::TradingDocument next, const ApplyOptions& options);
  Result<std::optional<Error>> find_overwrite_conflict(const config::TradingDocument& next,
                                                       const ApplyOptions& options);
  Result<std::optional<Error>> find_open_work_conflict(const std::vector<AgreementKey>& removed);
  Status store_revision(const config::TradingDocument& next, std::vector<std::string> changes,
                        const ApplyOptions& options);
  void wait_for_other_nodes() const;
  void activate_revision(std::int64_t number, config::TradingDocument next);

  RevisionStore& revisions_;
  const Vault& vault_;
  engine::Engine& engine_;
  engine::Context& context_;
  std::mutex mutex_;
  std::atomic<std::int64_t> revision_number_ = 0;
  std::string json_ = "{}";
  config::Secrets secrets_;
  std::optional<PeriodicTask> refresh_task_;
};

}  // namespace waybill::api
