#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>

#include "gateway/client/ledger_record.hpp"
#include "gateway/client/sender.hpp"

namespace waybill::client {

// Append-only store of a sender's messages, from send() until the gateway commits them. Owns the ledger file
// and its lock file. Thread-safe.
class Ledger : NonCopyable {
 public:
  // Replays the records that an earlier process left in the file.
  static Result<std::unique_ptr<Ledger>> open(const SenderOptions& options);

  // Returns once the message is durable. Concurrent calls share one sync.
  Status add(const Message& message);
  // Waits for the oldest unclaimed message. The caller must then pass its number to settle() or refuse().
  std::optional<std::uint64_t> claim(const std::stop_token& stop);
  Result<Message> read(std::uint64_t number) const;
  void settle(std::uint64_t number);
  void refuse(std::uint64_t number, const Error& error);

  std::map<std::uint64_t, Error> get_refusals() const;
  // requeue() and discard() apply only to refused messages.
  Status requeue(std::uint64_t number);
  Status discard(std::uint64_t number);

  // Waits up to `timeout` for every message to be settled or refused, and returns how many are not.
  std::size_t get_pending_count(Duration timeout = {}) const;

 private:
  struct FileRange {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  Status load();
  Status replay(std::uint64_t size);
  void apply(const Record& record, FileRange range);
  Status append(const Record& record);
  Status append_durably(const Record& record, std::unique_lock<std::mutex>& lock);
  Status resolve_refusal(Record::Kind kind, std::uint64_t number);
  void compact_if_needed();
  Status compact();

  std::filesystem::path path_;
  bool is_sync_enabled_ = false;
  std::uint64_t capacity_bytes_ = 0;
  std::shared_ptr<File> lock_file_;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::shared_ptr<File> file_;
  std::uint64_t end_offset_ = 0;
  std::uint64_t live_bytes_ = 0;
  // The value of end_offset_ when compaction last failed.
  std::uint64_t failed_compaction_offset_ = 0;
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, FileRange> messages_;
  std::set<std::uint64_t> unclaimed_;
  std::map<std::uint64_t, Error> refusals_;
  std::uint64_t appended_count_ = 0;
  // After a failed sync the file's content is unknown, so further appends fail with this error.
  Status file_status_;

  std::mutex sync_mutex_;
  std::uint64_t synced_count_ = 0;
};

}  // namespace waybill::client
