#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "gateway/model/field_names.hpp"
#include "transports/directory/staging.hpp"

namespace waybill::directory {
namespace {

// Leaves space, within the 255 bytes of a file name, for a suffix and for the digits of make_unique_path().
constexpr std::size_t max_base_name_bytes = 200;

// Converts a partner's text to one path component that readers do not treat as hidden or temporary.
std::string sanitize_file_name(std::string_view text) {
  auto name = escape_unprintable(text);
  std::ranges::replace_if(name, [](char c) { return std::string_view("/\\:*?\"<>|").contains(c); }, '_');
  while (name.size() > max_base_name_bytes || (!name.empty() && (name.front() & 0xc0) == 0x80))
    name.erase(0, 1);
  if (name.empty() || name.starts_with('.') || name.starts_with('-') || name.starts_with('~'))
    name.insert(0, "_");
  return is_temporary_name(name) ? name + '_' : name;
}

// One message's files in .staging. The marker records that the other two were completely written, so a
// missing one has been published, and must not be published again after a crash.
struct StagedFiles {
  Path payload;
  Path record;
  Path marker;
  // Empty if the message has no payload.
  Path payload_target;
  Path record_target;

  StagedFiles(const Path& directory, const std::string& id)
      : payload(directory / (id + ".payload")),
        record(directory / (id + ".record")),
        marker(directory / (id + ".whole")) {}
};

class DirectoryProducer final : public BusProducer {
 public:
  explicit DirectoryProducer(Path root) : root_(std::move(root)) {}

  Status create_base_directories() {
    for (const auto* name : {"inbox", "outcomes", ".staging"}) WB_TRY(ensure_directories(root_ / name));
    return {};
  }

  Status fence_other_senders() override { return staging_.acquire(); }

  Status send(std::vector<OutboundBusMessage>& bus_messages, const LeaseCheck& check_lease) override {
    WB_TRY(open_path(root_ / ".staging", O_PATH));
    if (bus_messages.empty()) return {};
    std::vector<std::pair<OutboundBusMessage*, StagedFiles>> batch;
    std::set<Path> written_paths;
    std::set<Path> reserved_paths;
    std::set<Path> directories{staging_.get_path()};
    for (auto& bus_message : bus_messages) {
      auto staged = choose_paths(bus_message, reserved_paths);
      if (const auto directory_status = prepare_directories(staged, directories); !directory_status) {
        bus_message.failure = directory_status.error();
        continue;
      }
      WB_TRY(stage_files(bus_message, staged, written_paths));
      batch.emplace_back(&bus_message, std::move(staged));
    }
    WB_TRY(sync_paths(written_paths));
    // Never replaced: without its marker, a message that was delivered would be staged again.
    for (const auto& [bus_message, staged] : batch)
      WB_TRY(open_path(staged.marker, O_WRONLY | O_CREAT | O_NOFOLLOW));
    WB_TRY(sync_paths({staging_.get_path()}));
    for (const auto& [bus_message, staged] : batch) {
      WB_TRY(check_lease());
      if (const auto publish_status = publish_files(staged); !publish_status)
        bus_message->failure = publish_status.error();
    }
    // After a takeover every staged file looks as if it had been delivered.
    WB_TRY(staging_.check_ownership());
    WB_TRY(sync_paths(directories));
    for (const auto& [bus_message, staged] : batch) {
      bus_message->is_published = !bus_message->failure;
      if (bus_message->is_published) markers_.push_back(staged.marker);
    }
    return {};
  }

  Status clear_confirmed() override {
    for (const auto& marker : std::exchange(markers_, {})) ::unlink(marker.c_str());
    return {};
  }

 private:
  StagedFiles choose_paths(const OutboundBusMessage& bus_message, std::set<Path>& reserved_paths) const {
    const auto& fields = bus_message.fields;
    // Only messages about a partner's request have the `duplicate` field.
    const bool is_from_partner = fields.find(field::duplicate).has_value();
    const auto subdirectory = Path(sanitize_file_name(bus_message.standard)) /
                              sanitize_file_name(fields.get(is_from_partner ? field::from : field::to));
    const auto get_name_from_fields = [&](const char* preferred_field, const char* fallback_field) {
      return sanitize_file_name(
          fields.get(fields.get(preferred_field).empty() ? fallback_field : preferred_field));
    };
    StagedFiles staged(staging_.get_path(), bus_message.delivery_ref.message.text());
    const bool is_request = bus_message.suffix == Suffix::responder_request;
    const bool has_payload = is_request || bus_message.body.size > 0;
    const auto make_outcome_path = [&](const std::string& name, std::string_view extension) {
      return root_ / "outcomes" / subdirectory /
             (name + '.').append(to_string(bus_message.suffix)).append(extension);
    };
    auto name = get_name_from_fields(field::closure, field::conversation);
    if (has_payload) {
      const auto preferred_path =
          is_request || bus_message.suffix == Suffix::initiator_response
              ? root_ / "inbox" / subdirectory / get_name_from_fields(field::file_name, field::conversation)
              : make_outcome_path(name, ".payload");
      staged.payload_target = path_exists(preferred_path) || reserved_paths.contains(preferred_path)
                                  ? make_unique_path(preferred_path)
                                  : preferred_path;
      reserved_paths.insert(staged.payload_target);
      if (is_request) name = staged.payload_target.filename();
    }
    staged.record_target = make_outcome_path(name, ".json");
    return staged;
  }

  Status stage_files(const OutboundBusMessage& bus_message, const StagedFiles& staged,
                     std::set<Path>& written_paths) const {
    if (path_exists(staged.marker) && !path_exists(staged.payload)) return {};

    ::unlink(staged.marker.c_str());
    boost::json::object record;
    for (const auto& [key, value] : bus_message.fields) record[key] = value;
    if (!staged.payload_target.empty()) {
      record["file"] = staged.payload_target.lexically_relative(root_).native();
      WB_TRY(write_file(staged.payload, bus_message.body));
      written_paths.insert(staged.payload);
    }
    WB_TRY(write_file(staged.record, Stream::of(boost::json::serialize(record) + '\n')));
    written_paths.insert(staged.record);
    return {};
  }

  // Adds those that have to be synced to `directories`.
  static Status prepare_directories(const StagedFiles& staged, std::set<Path>& directories) {
    for (const auto& directory : {staged.payload_target.parent_path(), staged.record_target.parent_path()}) {
      if (directory.empty() || directories.contains(directory)) continue;
      if (!path_exists(directory)) {
        WB_TRY(ensure_directories(directory));
        directories.insert({directory.parent_path(), directory.parent_path().parent_path()});
      }
      WB_TRY(check_access(directory, R_OK | W_OK | X_OK));
      directories.insert(directory);
    }
    return {};
  }

  static Status publish_files(const StagedFiles& staged) {
    if (!staged.payload_target.empty() && path_exists(staged.payload)) {
      // The name was just taken by another writer. The next attempt chooses another name, and records that.
      if (!WB_TRY(move_if_absent(staged.payload, staged.payload_target)))
        return make_io_error("create", staged.payload_target);
    }
    if (!path_exists(staged.record)) return {};
    for (auto target = staged.record_target; !WB_TRY(move_if_absent(staged.record, target));)
      target = make_unique_path(staged.record_target);
    return {};
  }

  const Path root_;
  StagingDirectory staging_{root_ / ".staging"};
  std::vector<Path> markers_;
};

}  // namespace

Result<std::unique_ptr<BusProducer>> open_producer(const BridgeSettings& settings) {
  auto producer = std::make_unique<DirectoryProducer>(settings.path);
  WB_TRY(producer->create_base_directories());
  return producer;
}

}  // namespace waybill::directory
