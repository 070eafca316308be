#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <set>

#include "gateway/engine/file_transfer/file_committer.hpp"
#include "gateway/engine/file_transfer/file_processor.hpp"
#include "gateway/engine/file_transfer/files.hpp"

namespace waybill::engine {
namespace {

// A listing shows times in minutes, so it can hide a change until that minute has certainly passed.
constexpr std::chrono::minutes listing_time_granularity{2};
// Exceeds any server's clock error plus time zone offset.
constexpr std::chrono::days max_server_clock_offset{2};
// Limits the stat requests for processed files that appear unchanged, which keeps a poll cycle short.
constexpr std::size_t max_rechecks_per_cycle = 100;
// For a file whose listing line would show a rewrite, in case the line is cached.
constexpr std::chrono::minutes reliable_listing_recheck_interval{30};
// The average rate at which one file is downloaded again from a server without modification times.
constexpr std::uint64_t recheck_bytes_per_second = std::uint64_t{64} << 10;
// Removed files stay tracked within these bounds, in case their upload resumes.
constexpr std::chrono::hours removed_file_retention{1};
constexpr std::size_t max_removed_file_count = 10'000;
constexpr Duration min_archive_check_interval = std::chrono::seconds(1);
// While some threads wait for a commit, others use the connections.
constexpr std::size_t threads_per_connection = 4;

// Whether the line has the minute of the modification time, in a time zone of whole hours, or the year of an
// old one.
bool listing_shows_time(const TrackedFile& tracked_file, const ListedFile& file) {
  if (!tracked_file.attributes.modified_at)
    return file.size == tracked_file.downloaded_bytes && file.listing_line.contains(':');
  const auto time = format_time(*tracked_file.attributes.modified_at);
  const bool is_old = *tracked_file.attributes.modified_at + max_server_clock_offset < get_wall_time();
  return file.size == tracked_file.attributes.size &&
         (file.listing_line.contains(time.substr(13, 3)) ||
          (is_old && file.listing_line.contains(time.substr(0, 4))));
}

bool is_listing_reliable(const TrackedFile& tracked_file, const ListedFile& file) {
  const bool is_old = tracked_file.attributes.modified_at &&
                      *tracked_file.attributes.modified_at + max_server_clock_offset < get_wall_time();
  return (is_old || tracked_file.checked_at - tracked_file.unchanged_since >= listing_time_granularity) &&
         listing_shows_time(tracked_file, file);
}

Duration get_recheck_interval(const TrackedFile& tracked_file, bool has_reliable_listing) {
  const std::chrono::seconds download_budget(
      tracked_file.attributes.modified_at ? 0 : tracked_file.downloaded_bytes / recheck_bytes_per_second);
  return std::max<Duration>(has_reliable_listing ? reliable_listing_recheck_interval : Duration::zero(),
                            download_budget);
}

class DirectoryPoller final : public SourcePoller {
 public:
  Status poll_source(PollCycle& poll_cycle) override {
    WB_TRY(load_tracked_files(poll_cycle));
    std::deque<DirectorySession> sessions;
    std::size_t connection_count = 0;
    for (const auto& target : poll_cycle.targets) {
      auto remote = WB_TRY(poll_cycle.client_factory.open_directory(
          target.receive_settings.endpoint, *target.receive_settings.file_transfer, poll_cycle.is_cancelled));
      sessions.emplace_back(target, std::move(remote));
      connection_count += target.receive_settings.file_transfer->max_connections;
    }
    const auto listing = WB_TRY(sessions.front().remote->list_files(""));
    const auto names = listing | std::views::transform(&ListedFile::name);
    const NameSet listed_names(names.begin(), names.end());
    for (auto& [name, tracked_file] : tracked_files_) {
      if (!tracked_file.retained_download || listed_names.contains(name)) continue;
      const auto* session = find_session(sessions, name);
      WB_TRY(reject_retained(poll_cycle, (session != nullptr ? *session : sessions.front()).target, name,
                             tracked_file));
    }
    WB_TRY(untrack_files_if(poll_cycle, [&](const auto& entry) {
      return entry.second.removed || !listed_names.contains(entry.first);
    }));

    const auto tasks = plan_file_tasks(listing, listed_names, sessions);
    auto status = poll_cycle.process_in_parallel(
        tasks.size(), connection_count == 1 ? 1 : connection_count * threads_per_connection,
        [&](std::size_t i) {
          return process_listed_file(poll_cycle, *tasks[i].session, *tasks[i].file, *tasks[i].tracked_file);
        },
        [&] { return save_tracked_files(poll_cycle); });
    for (const auto& [session, file, tracked_file, has_reliable_listing] : tasks) {
      const Time stable_at =
          tracked_file->unchanged_since + session->target.receive_settings.file_transfer->min_stable_duration;
      if (tracked_file->file_version != tracked_file->processed_item.version &&
          tracked_file->checked_at < stable_at && !tracked_file->has_failed)
        poll_cycle.next_poll_at =
            std::min(poll_cycle.next_poll_at, std::max<Time>(stable_at, now() + std::chrono::seconds(1)));
    }
    for (const auto& [name, tracked_file] : tracked_files_) {
      if (tracked_file.last_error) poll_cycle.item_errors.emplace(name, *tracked_file.last_error);
      if (tracked_file.is_rejected && !tracked_file.has_failed) poll_cycle.reported_names.insert(name);
    }
    WB_TRY(untrack_files_if(poll_cycle, [](const auto& entry) { return entry.second.removed.has_value(); }));
    WB_TRY(status);
    return check_removed_files(poll_cycle, sessions);
  }

 private:
  using NameSet = std::set<std::string_view>;
  struct FileTask {
    DirectorySession* session;
    const ListedFile* file;
    TrackedFile* tracked_file;
    bool has_reliable_listing = false;
  };

  static DirectorySession* find_session(std::deque<DirectorySession>& sessions, const std::string& name) {
    const auto session = std::ranges::find_if(sessions, [&](const DirectorySession& candidate) {
      return matches_pattern(name, *candidate.target.receive_settings.file_transfer);
    });
    return session == sessions.end() ? nullptr : &*session;
  }

  Status load_tracked_files(const PollCycle& poll_cycle) {
    if (!trading_index_) {
      const Time initial_time = now() - listing_time_granularity;
      const auto removes_files = [](const PollTarget& target) {
        return target.receive_settings.file_transfer->post_process != PostProcessAction::leave;
      };
      for (auto& item : WB_TRY(poll_cycle.poll_store.load_items(poll_cycle.source))) {
        tracked_files_[item.name] = {
            .processed_item = item,
            .is_stored = true,
            .may_be_replaced = item.conversation && std::ranges::all_of(poll_cycle.targets, removes_files),
            .file_version = item.version,
            .unchanged_since = initial_time,
            .checked_at = initial_time};
      }
    }
    const auto& current = poll_cycle.targets.front().route.trading_index;
    if (std::exchange(trading_index_, current) == current) return {};
    for (auto& [name, tracked_file] : tracked_files_) {
      if (tracked_file.is_rejected) tracked_file.processed_item.version.clear();
    }
    return {};
  }

  // New and changed files by name, with those that failed last time at the end. Then the files that are due
  // for a recheck, least recently checked first.
  std::vector<FileTask> plan_file_tasks(const std::vector<ListedFile>& listing, const NameSet& listed_names,
                                        std::deque<DirectorySession>& sessions) {
    std::vector<FileTask> tasks;
    std::vector<FileTask> rechecks;
    const auto time = now();
    for (const auto& file : listing) {
      auto* session = find_session(sessions, file.name);
      if (session == nullptr) continue;
      const auto& settings = *session->target.receive_settings.file_transfer;
      if (!settings.marker_suffix.empty() && !listed_names.contains(file.name + settings.marker_suffix))
        continue;
      auto& tracked_file = tracked_files_[file.name];
      if (auto removed = removed_files_.extract(file.name))
        tracked_file.predecessor = std::move(removed.mapped());
      if (tracked_file.processed_item.version.empty() ||
          file.listing_line != tracked_file.processed_item.listing_line ||
          tracked_file.file_version != tracked_file.processed_item.version) {
        tasks.push_back({session, &file, &tracked_file});
        continue;
      }
      const bool remains_on_server =
          settings.post_process == PostProcessAction::leave || tracked_file.is_rejected;
      const bool has_reliable_listing = remains_on_server && is_listing_reliable(tracked_file, file);
      if (time - tracked_file.checked_at >= get_recheck_interval(tracked_file, has_reliable_listing))
        rechecks.push_back({session, &file, &tracked_file, has_reliable_listing});
    }
    std::ranges::sort(tasks, {}, [](const FileTask& task) {
      return std::pair(task.tracked_file->has_failed ? task.tracked_file->checked_at : Time(), task.file);
    });
    std::ranges::sort(rechecks, {}, [](const FileTask& task) {
      return std::pair(task.has_reliable_listing, task.tracked_file->checked_at);
    });
    rechecks.resize(std::min(rechecks.size(), max_rechecks_per_cycle));
    tasks.insert(tasks.end(), rechecks.begin(), rechecks.end());
    return tasks;
  }

  // A writer that still has a moved file open goes on writing to it. The interval between checks doubles.
  Status check_removed_files(const PollCycle& poll_cycle, std::deque<DirectorySession>& sessions) {
    const auto time = now();
    std::erase_if(removed_files_,
                  [&](const auto& entry) { return time - entry.second.removed_at > removed_file_retention; });
    std::size_t check_count = 0;
    for (auto& [name, removed] : removed_files_) {
      const auto checked_at = removed.archive_checked_at;
      if (removed.archive_path.empty() || time - checked_at < checked_at - removed.removed_at) continue;
      auto* session = find_session(sessions, name);
      if (session == nullptr ||
          time - checked_at < std::max(min_archive_check_interval,
                                       session->target.receive_settings.file_transfer->min_stable_duration))
        continue;
      if (++check_count > max_rechecks_per_cycle || poll_cycle.is_cancelled()) break;
      WB_TRY(check_archived_file(poll_cycle, *session, removed));
    }
    return {};
  }

  static Status check_lease(const PollCycle& poll_cycle) {
    if (poll_cycle.has_lease()) return {};
    return make_transient_error(Code::unavailable, "the lease of the poll has expired");
  }

  Status save_tracked_files(const PollCycle& poll_cycle) {
    WB_TRY(check_lease(poll_cycle));
    std::vector<PolledItem> items;
    for (const auto& [name, tracked_file] : tracked_files_) {
      if (tracked_file.has_unsaved_changes && !tracked_file.is_rejected && !tracked_file.removed)
        items.push_back(tracked_file.processed_item);
    }
    WB_TRY(poll_cycle.poll_store.save_items(poll_cycle.source, items));
    for (const auto& item : items) {
      auto& tracked_file = tracked_files_.at(item.name);
      tracked_file.has_unsaved_changes = false;
      tracked_file.is_stored = true;
    }
    return {};
  }

  Status untrack_files_if(const PollCycle& poll_cycle, const auto& should_untrack) {
    WB_TRY(check_lease(poll_cycle));
    std::vector<std::string> names;
    for (const auto& entry : tracked_files_) {
      if (!should_untrack(entry)) continue;
      const auto& [name, tracked_file] = entry;
      if (tracked_file.is_stored) names.push_back(name);
      if (tracked_file.removed && removed_files_.size() < max_removed_file_count)
        removed_files_[name] = *tracked_file.removed;
    }
    WB_TRY(poll_cycle.poll_store.delete_items(poll_cycle.source, names));
    std::erase_if(tracked_files_, should_untrack);
    return {};
  }

  // The configuration of the last poll cycle; null before the first.
  std::shared_ptr<const TradingIndex> trading_index_;
  std::map<std::string, TrackedFile> tracked_files_;
  std::map<std::string, RemovedFile> removed_files_;
};

}  // namespace

bool matches_pattern(const std::string& name, const FileTransferSettings& settings) {
  const auto lowercase_name = to_lowercase(name);
  for (const auto* suffix : {".tmp", ".temp", ".part", ".partial", ".filepart", "~"}) {
    if (lowercase_name.ends_with(suffix) && !settings.pattern.ends_with(suffix)) return false;
  }
  if (!settings.marker_suffix.empty() && name.ends_with(settings.marker_suffix)) return false;
  return ::fnmatch(settings.pattern.c_str(), name.c_str(), FNM_PERIOD | FNM_CASEFOLD) == 0;
}

std::unique_ptr<SourcePoller> make_directory_poller() { return std::make_unique<DirectoryPoller>(); }

}  // namespace waybill::engine
