#pragma once

#include "gateway/interfaces/conversation_store.hpp"

// Database interfaces for polling state and for upload jobs.
namespace waybill {

// A source is a remote directory or a mailbox.
struct PollState {
  std::string source;
  // The time of the last successful poll cycle.
  std::optional<Time> polled_at;
  // Empty if there is no error.
  std::string last_error;
  // Whether `last_error` affects the whole source rather than individual files.
  bool is_failing = false;
};

// A processed file or mail that is still on the remote server.
struct PolledItem {
  std::string name;
  std::string listing_line;
  // For a file, its size and modification time. For a mail, the outcome of processing it.
  std::string version;
  std::string sha256;
  // The size of the file that `sha256` identifies, if it was delivered.
  std::optional<std::int64_t> size;
  std::optional<Id> conversation;
  // Replaces the modification time in the key of the next delivery, if the server reports none.
  std::string nonce;
};

class PollStore : public NonCopyable {
 public:
  // Acquires or renews the lease on each of `sources` that no other node has leased, and returns their
  // states.
  virtual Result<std::vector<PollState>> acquire_leases(Id node, const std::vector<std::string>& sources,
                                                        Duration lease_duration) = 0;
  virtual Status release_leases(Id node, const std::vector<std::string>& sources) = 0;
  virtual Status save_state(const PollState& state) = 0;
  virtual Result<std::vector<PollState>> load_states(const std::vector<std::string>& sources) = 0;

  virtual Result<std::vector<PolledItem>> load_items(const std::string& source) = 0;
  virtual Status save_items(const std::string& source, const std::vector<PolledItem>& items) = 0;
  virtual Status delete_items(const std::string& source, const std::vector<std::string>& names) = 0;
};

enum class UploadStage {
  // The step that makes the file visible as `target_name` may have started. If that is empty, nothing has.
  started,
  // All bytes were sent, and the server has not confirmed them.
  sent,
  // The server confirmed the temporary file, and has not renamed it.
  stored,
  delivered,
};
constexpr auto get_enum_names(UploadStage) { return std::array{"started", "sent", "stored", "delivered"}; }

// A job's progress in uploading its files.
struct UploadProgress {
  // 0-based. All earlier attachments have been uploaded.
  int attachment_index = 0;
  // The final name of the file being uploaded.
  std::string target_name;
  // Unset if the server hides uploaded files.
  std::optional<std::int64_t> size;
  UploadStage stage = UploadStage::started;
  // A complete temporary file has already disappeared once, and was uploaded again.
  bool was_repeated = false;
};

class UploadStore : public NonCopyable {
 public:
  // Durable on return, and deleted with the job. Returns false if another job has reserved `target_path`; an
  // empty path reserves nothing. Fails with Code::cancelled if the attempt has lost the job's lease.
  virtual Result<bool> reserve_target(const JobLease& job, const std::string& target_path,
                                      const UploadProgress& progress) = 0;
  virtual Result<std::optional<UploadProgress>> find_upload_progress(Id conversation) = 0;

  // Reverts a claim, so that it does not count as an attempt.
  virtual Status release_job(const JobLease& job, Time due_at) = 0;
};

}  // namespace waybill
