#pragma once

#include "gateway/base/id.hpp"
#include "gateway/base/stream.hpp"
#include "gateway/model/trading_config.hpp"

namespace waybill {

// One version of the trading configuration.
struct Revision {
  // 1-based; 0 if no revision exists.
  std::int64_t number = 0;
  // JSON, with references in place of secrets.
  std::string document;
  // Keyed by reference. Each value is encrypted by the Vault.
  std::map<std::string, std::string> encrypted_secrets;
  std::string author;
  // The differences from the previous revision.
  std::vector<std::string> changes;
  Time created_at;
  // JSON: the storage names of the parties that were renamed up to this revision.
  std::string name_history = "{}";
  // `waybill apply` stored it, and not the console or another caller of the API.
  bool is_from_file = false;
};

// Identifies an agreement by the storage names of its parties.
struct AgreementKey {
  std::string host;
  std::string partner;
  std::string standard;

  auto operator<=>(const AgreementKey&) const = default;
};

// A conversation that cannot continue without its agreement.
struct OpenWork {
  Id conversation;
  AgreementKey agreement;
};

// The database interface for revisions of the trading configuration.
class RevisionStore : public NonCopyable {
 public:
  virtual Result<std::int64_t> get_latest_number() = 0;
  // The newest revision whose number is at most `number`, with its document and secrets.
  virtual Result<Revision> load_at_or_before(std::int64_t number) = 0;
  Result<Revision> load_latest() { return load_at_or_before(INT64_MAX); }
  // Newest first, without documents and secrets.
  virtual Result<std::vector<Revision>> list_history(std::int64_t before_number, int limit) = 0;
  // Stores `revision` and replaces the configured listeners with `listeners`, in one transaction. Fails with
  // Code::conflict if the revision number exists, and with Code::backlog_held if a listener to be removed has
  // messages.
  virtual Status add(const Revision& revision, const std::vector<ListenerSpec>& listeners) = 0;

  // The newest revision that a file is known to include: the last that `waybill apply` stored or confirmed,
  // or a later one whose document has the SHA-256 `export_digest`. 0 if there is none.
  virtual Result<std::int64_t> find_file_baseline(const std::string& export_digest) = 0;
  // Records that an applied file was equal to the revision.
  virtual Status mark_from_file(std::int64_t number) = 0;
  // The conversations of these agreements that wait for the partner or for a response, or that have a job.
  virtual Result<std::vector<OpenWork>> find_open_work(const std::vector<AgreementKey>& agreements) = 0;
};

}  // namespace waybill
