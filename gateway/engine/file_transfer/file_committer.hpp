#pragma once

#include "gateway/engine/file_transfer/download.hpp"

namespace waybill::engine {

// Commits the downloads of one polled file, and records the outcome in `tracked_file`. Used by one thread;
// the constructor's arguments must outlive it.
class FileCommitter {
 public:
  FileCommitter(const PollCycle& poll_cycle, DirectorySession& session, const ListedFile& file,
                TrackedFile& tracked_file)
      : poll_cycle_(poll_cycle), session_(session), file_(file), tracked_file_(tracked_file) {}

  // Delivers or rejects the download, unless it is the version that was accepted last.
  Status commit(const Download& download, bool is_only_copy);
  Status commit_rejected(const Download& download, const Error& error, bool is_fragment);

 private:
  Status commit_durably(const Download& download, const std::function<Status()>& commit_once) const;
  Result<PolledFile> make_polled_file(const Download& download);
  Status deliver(const PolledFile& file, bool is_only_copy);
  Result<std::vector<InboundMessage>> unpack(const PolledFile& file, std::uint64_t delivered_bytes) const;
  Status reject(const PolledFile& file, const Error& reason, bool is_only_copy);

  const PollCycle& poll_cycle_;
  DirectorySession& session_;
  const ListedFile& file_;
  TrackedFile& tracked_file_;
};

Error make_only_copy_error(const std::string& name, const Error& reason);
// Stores `tracked_file.retained_download` as rejected, for a file that is no longer listed.
Status reject_retained(const PollCycle& poll_cycle, const PollTarget& target, const std::string& name,
                       TrackedFile& tracked_file);
// Raises an ERROR if the file has grown since it was moved.
Status check_archived_file(const PollCycle& poll_cycle, DirectorySession& session, RemovedFile& removed);

}  // namespace waybill::engine
