#include <unistd.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <map>
#include <ranges>
#include <thread>

#include "gateway/model/field_names.hpp"
#include "transports/directory/directory_watcher.hpp"
#include "transports/directory/reader_lock.hpp"

namespace waybill::directory {
namespace {

constexpr std::string_view outbox_directory_name = "outbox";
constexpr std::string_view responses_directory_name = "responses";
constexpr std::string_view claimed_directory_name = ".taken";
constexpr std::chrono::seconds recovery_interval{3};

Status create_consumer_directories(const Path& root) {
  for (const auto name : {outbox_directory_name, responses_directory_name, claimed_directory_name})
    WB_TRY(ensure_directories(root / name));
  return {};
}

Result<Stream> open_submitted_file(const Path& file) {
  auto handle = open_path(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (handle) return make_file_stream(*std::move(handle));
  // Only an error that is specific to the file rejects it. Any other error is retried.
  if (errno == ELOOP) return fail(Code::bad_request, "it is a link, and links are not followed");
  if (errno == ENXIO) return fail(Code::bad_request, "it is not a regular file");
  if (errno == EACCES && ::access(file.c_str(), F_OK) == 0)
    return fail(Code::bad_request, "the gateway may not read it");
  return std::unexpected(handle.error());
}

Result<Fields> read_fields_file(const Path& file) {
  const auto content = WB_TRY(open_submitted_file(file));
  auto text = WB_TRY(read_all(*content.open(), limits::max_http_header_bytes));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  boost::system::error_code parse_error;
  const auto parsed = boost::json::parse(text, parse_error);
  if (!parsed.is_object())
    return fail(Code::bad_request, "its " + std::string(fields_suffix) + " is not a JSON object");
  Fields fields;
  for (const auto& [name, value] : parsed.get_object()) {
    if (!value.is_null())
      fields.add(name, value.is_string() ? std::string(value.get_string()) : boost::json::serialize(value));
  }
  return field::normalise(fields);
}

// A file is claimed by moving it to .taken/BATCH/, under the same relative path. That gives it an id that
// survives a crash, and frees its name for the next file.
class DirectoryConsumer final : public BusConsumer {
 public:
  DirectoryConsumer(const BridgeSettings& settings, ReaderLock lock)
      : root_(settings.path),
        watcher_({root_ / outbox_directory_name, root_ / responses_directory_name},
                 settings.min_stable_duration),
        lock_(std::move(lock)) {}

  Status subscribe() override { return {}; }

  Result<std::vector<InboundBusMessage>> receive(Duration timeout) override {
    WB_TRY(create_consumer_directories(root_));
    std::vector<InboundBusMessage> bus_messages;
    if (WB_TRY(lock_.try_acquire())) {
      if (now() >= next_recovery_) {
        next_recovery_ = now() + recovery_interval;
        file_status_ = {};
        read_files(WB_TRY(find_orphaned_files()), true, bus_messages);
      }
      if (bus_messages.empty()) read_files(WB_TRY(claim_files()), false, bus_messages);
    }
    if (bus_messages.empty()) std::this_thread::sleep_for(timeout);
    return bus_messages;
  }

  Status acknowledge(const std::vector<InboundBusMessage>& committed) override {
    std::set<Path> directories;
    for (const auto& bus_message : committed) {
      const auto file = claimed_directory_ / bus_message.ack_handle;
      unacknowledged_.erase(file);
      directories.insert(file.parent_path());
      record_failure(
          file, remove_claimed_file(file, bus_message.result_fields.find(field::status_code).has_value()));
    }
    for (auto directory : directories) {
      while (directory != claimed_directory_ && ::rmdir(directory.c_str()) == 0)
        directory = directory.parent_path();
    }
    return {};
  }

  // No heartbeat: if a commit takes that long, a node that can reach the database should read too.
  Status keep_alive(const std::vector<InboundBusMessage>& /*held*/) override { return {}; }

  bool has_shared_window() const override { return false; }

  std::string get_warning() const override {
    const auto& status = file_status_ ? watcher_.get_scan_status() : file_status_;
    return status ? "" : status.error().message;
  }

 private:
  // One file's failure must not stop the others. A file that no longer exists was handled by another node.
  void record_failure(const Path& file, const Status& status) {
    if (!status && path_exists(file)) file_status_ = status;
  }

  void read_files(const std::vector<Path>& files, bool is_redelivered,
                  std::vector<InboundBusMessage>& bus_messages) {
    for (const auto& file : files) {
      auto bus_message = make_bus_message(file);
      if (!bus_message) {
        record_failure(file, std::unexpected(bus_message.error()));
        continue;
      }
      bus_message->is_redelivered = is_redelivered;
      unacknowledged_.emplace(file, (root_ / get_original_path(file)).parent_path());
      bus_messages.push_back(*std::move(bus_message));
    }
  }

  Status remove_claimed_file(const Path& file, bool is_rejected) const {
    if (is_rejected) return path_exists(file) ? move_to_rejected(file) : Status();
    if (::unlink(file.c_str()) != 0) return make_io_error("remove", file);
    ::unlink((Path(file) += fields_suffix).c_str());
    return {};
  }

  // Claimed files that are not in `unacknowledged_`: after a crash, a read error, or another node's stall.
  Result<std::vector<Path>> find_orphaned_files() {
    std::vector<Path> files;
    for (const auto& batch : WB_TRY(list_directory(claimed_directory_))) {
      for (const auto top_directory : {outbox_directory_name, responses_directory_name}) {
        const auto directory = batch.path() / top_directory;
        record_failure(directory, visit_files(directory, [&](const Path& file) {
                         if (!file.native().ends_with(fields_suffix) && !unacknowledged_.contains(file))
                           files.push_back(file);
                       }));
      }
    }
    std::ranges::sort(files);
    // A crash may have come between moving a file and moving its fields.
    std::erase_if(files, [&](const Path& file) {
      const auto original = root_ / get_original_path(file);
      const auto move_status = path_exists(original) ? Status() : move_fields_file(original, file);
      record_failure(file, move_status);
      return !move_status;
    });
    return files;
  }

  // The file's path before it was claimed.
  Path get_original_path(const Path& file) const {
    const auto relative_path = file.lexically_relative(claimed_directory_);
    return relative_path.lexically_relative(*relative_path.begin());
  }

  static Status move_fields_file(Path from, Path to) {
    from += fields_suffix;
    if (path_exists(from)) WB_TRY(move_if_absent(from, to += fields_suffix));
    return {};
  }

  Result<std::vector<Path>> claim_files() {
    const auto batch = claimed_directory_ / Id::make().text();
    std::vector<Path> files;
    std::set<Path> changed_directories;
    // No more files are claimed from a partner directory with unacknowledged files. Other partners are not
    // blocked.
    const auto blocked_directories = std::views::values(unacknowledged_);
    for (const auto& file : watcher_.find_finished_files(
             limits::bridge_window_messages, {blocked_directories.begin(), blocked_directories.end()})) {
      auto target = batch / file.lexically_relative(root_);
      if (!changed_directories.contains(target.parent_path()))
        WB_TRY(ensure_directories(target.parent_path()));
      for (auto directory = target.parent_path(); directory != root_; directory = directory.parent_path())
        changed_directories.insert(directory);
      if (::rename(file.c_str(), target.c_str()) != 0) {
        record_failure(file, make_io_error("take", file));
        continue;
      }
      changed_directories.insert(file.parent_path());
      const auto move_status = move_fields_file(file, target);
      record_failure(target, move_status);
      if (move_status) files.push_back(std::move(target));
    }
    // Otherwise a power failure could restore a file that was sent, which would be sent again under a new id.
    if (!files.empty()) WB_TRY(sync_paths(changed_directories));
    // Removes the batch's directories that stayed empty, children first.
    for (const auto& directory : std::views::reverse(changed_directories)) {
      if (directory.native().starts_with(batch.native())) ::rmdir(directory.c_str());
    }
    return files;
  }

  Result<InboundBusMessage> make_bus_message(const Path& file) const {
    const auto relative_path = file.lexically_relative(claimed_directory_);
    const std::vector<std::string> parts(relative_path.begin(), relative_path.end());
    const auto name = escape_unprintable(parts.back());
    InboundBusMessage bus_message{.id = parts.front() + '-' + parts.back(),
                                  .ack_handle = relative_path.native()};
    Status validation_status;
    if (parts[1] == responses_directory_name) {
      bus_message.suffix = Suffix::responder_response;
      bus_message.fields = {{field::closure, name.substr(0, name.find('.'))}, {field::file_name, name}};
    } else if (bus_message.fields = {{field::closure, name}, {field::file_name, name}}; parts.size() == 5) {
      bus_message.standard = parts[2];
      bus_message.fields.add(field::to, parts[3]);
    } else {
      validation_status = fail(Code::bad_request, "it belongs in outbox/STANDARD/PARTNER/");
    }
    if (const auto read_status = read_body_and_fields(bus_message, file); validation_status)
      validation_status = read_status;
    if (!validation_status && validation_status.error().retry)
      return std::unexpected(validation_status.error());
    if (!validation_status)
      bus_message.decode_error =
          Error{validation_status.error().code,
                quote(get_original_path(file).native()) + ": " + validation_status.error().message};
    return bus_message;
  }

  static Status read_body_and_fields(InboundBusMessage& bus_message, const Path& file) {
    // Checked before the file is opened, so that the open fails if the directory has disappeared meanwhile.
    const auto fields = Path(file) += fields_suffix;
    const bool has_fields = path_exists(fields);
    bus_message.body = WB_TRY(open_submitted_file(file));
    if (has_fields) bus_message.fields.set_all(WB_TRY(read_fields_file(fields)));
    return {};
  }

  Status move_to_rejected(const Path& file) const {
    const auto preferred_path = root_ / "refused" / get_original_path(file);
    WB_TRY(ensure_directories(preferred_path.parent_path()));
    auto target = preferred_path;
    // Uses a subdirectory, since a longer name might exceed the maximum name length.
    if (path_exists(target)) {
      target = preferred_path.parent_path() / Id::make().text() / preferred_path.filename();
      WB_TRY(ensure_directories(target.parent_path()));
    }
    if (!WB_TRY(move_if_absent(file, target))) return make_io_error("move a file to", target);
    WB_TRY(move_fields_file(file, target));
    return {};
  }

  const Path root_;
  const Path claimed_directory_ = root_ / claimed_directory_name;
  DirectoryWatcher watcher_;
  ReaderLock lock_;
  // Maps each claimed file to its original directory.
  std::map<Path, Path> unacknowledged_;
  Time next_recovery_;
  // The last failure of a single file since `next_recovery_` was set.
  Status file_status_;
};

}  // namespace

Result<std::unique_ptr<BusConsumer>> open_consumer(const BridgeSettings& settings) {
  WB_TRY(create_consumer_directories(settings.path));
  auto lock = WB_TRY(ReaderLock::open(settings.path / ".lock"));
  return std::make_unique<DirectoryConsumer>(settings, std::move(lock));
}

}  // namespace waybill::directory
