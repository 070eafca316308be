#include "gateway/cli/backup/archive.hpp"

#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/api_client.hpp"

namespace waybill::cli {
namespace {

constexpr int backup_format_version = 1;
// Tar needs an entry's size before its content, and a dump's size is unknown, so the dump is split into
// parts.
constexpr std::size_t dump_part_bytes = 8 * limits::mib;

constexpr std::string_view archive_root_directory = "waybill-backup/";
constexpr const char* manifest_entry_name = "label.json";
constexpr const char* key_entry_name = "master.key";
constexpr std::string_view dump_directory = "database/";
constexpr std::string_view payload_directory = "payloads/";
constexpr const char* digest_entry_name = "digest";

// Copies `content` to `sink`, if not null, and then appends its line in sha256sum format to `checksum_list`.
Status copy_and_hash(const std::string& name, Source& content, Sink* sink, Sink& checksum_list) {
  cms::Hasher hasher(Digest::sha256);
  for (std::string_view chunk; !(chunk = WB_TRY(content.next())).empty();) {
    WB_TRY(hasher.write(chunk));
    if (sink != nullptr) WB_TRY(sink->write(chunk));
  }
  return checksum_list.write(fmt::format("{}  {}\n", to_hex(hasher.finish()), name));
}

std::unexpected<Error> make_corrupt_backup_error(const std::string& message) {
  return fail(Code::invalid_document, message);
}

// Returns an empty string after the last entry.
Result<std::string> read_next_entry_name(tar::Reader& reader) {
  const auto entry = WB_TRY(reader.next_entry());
  if (!entry) return "";
  if (entry->is_regular_file && entry->path.starts_with(archive_root_directory))
    return entry->path.substr(archive_root_directory.size());
  return make_corrupt_backup_error(quote(entry->path) + " does not belong in a backup");
}

Result<std::string> read_small_entry(tar::Reader& reader, const std::string& name, Sink& checksum_list) {
  if (WB_TRY(read_next_entry_name(reader)) != name)
    return make_corrupt_backup_error("it has no " + name + " in its place");
  auto text = WB_TRY(read_all(reader, 4 * limits::kib));
  ViewSource text_source(text);
  WB_TRY(copy_and_hash(name, text_source, nullptr, checksum_list));
  return text;
}

Result<BackupManifest> read_manifest(tar::Reader& reader, Sink& checksum_list) {
  const auto text = WB_TRY(read_small_entry(reader, manifest_entry_name, checksum_list));
  const auto parsed = client::parse_object(text);
  if (!parsed) return make_corrupt_backup_error("its label cannot be read");
  const auto& manifest_json = *parsed;
  if (get_integer(manifest_json, "format") != backup_format_version)
    return make_corrupt_backup_error("its format is a newer Waybill's");
  auto key = WB_TRY(read_small_entry(reader, key_entry_name, checksum_list));
  return BackupManifest{get_string(manifest_json, "installation"),
                        static_cast<int>(get_integer(manifest_json, "schema")),
                        parse_time(get_string(manifest_json, "taken")).value_or(Time()), std::move(key)};
}

std::optional<Id> parse_payload_id(std::string_view name) {
  return name.starts_with(payload_directory) ? Id::parse(name.substr(payload_directory.size()))
                                             : std::nullopt;
}

}  // namespace

Status BackupWriter::begin(const BackupManifest& manifest) {
  const json::object manifest_json{{"format", backup_format_version},
                                   {"version", WAYBILL_VERSION},
                                   {"installation", manifest.installation},
                                   {"schema", manifest.schema_version},
                                   {"taken", format_time(manifest.created_at)}};
  WB_TRY(add_entry(manifest_entry_name, Stream::of(client::serialize_json(manifest_json) + '\n')));
  return add_entry(key_entry_name, Stream::of(manifest.master_key));
}

Status BackupWriter::write(std::string_view bytes) {
  dump_buffer_ += bytes;
  return dump_buffer_.size() < dump_part_bytes ? Status() : flush_dump();
}

Status BackupWriter::add_payload(Id id, const Stream& content) {
  WB_TRY(flush_dump());
  return add_entry(std::string(payload_directory) + id.text(), content);
}

Result<std::string> BackupWriter::close() {
  WB_TRY(flush_dump());
  auto digest = to_hex(checksum_list_hasher_.finish());
  WB_TRY(tar_.begin_file(std::string(archive_root_directory) + digest_entry_name, digest.size() + 1));
  WB_TRY(tar_.write(digest + '\n'));
  WB_TRY(tar_.close());
  return digest;
}

Status BackupWriter::add_entry(const std::string& name, const Stream& content) {
  WB_TRY(tar_.begin_file(std::string(archive_root_directory) + name, content.size));
  return copy_and_hash(name, *content.open(), &tar_, checksum_list_hasher_);
}

Status BackupWriter::flush_dump() {
  if (dump_buffer_.empty()) return {};
  return add_entry(fmt::format("{}{:08}", dump_directory, ++dump_part_count_),
                   Stream::of(std::exchange(dump_buffer_, {})));
}

Result<BackupSummary> verify_backup(const Stream& file) {
  const auto source = file.open();
  tar::Reader reader(*source);
  cms::Hasher checksum_list(Digest::sha256);
  BackupSummary summary;
  summary.manifest = WB_TRY(read_manifest(reader, checksum_list));
  for (std::string name; (name = WB_TRY(read_next_entry_name(reader))) != digest_entry_name;) {
    if (name.empty()) return make_corrupt_backup_error("it ends too soon");
    WB_TRY(copy_and_hash(name, reader, nullptr, checksum_list));
    if (parse_payload_id(name)) ++summary.payload_count;
  }
  summary.digest = to_hex(checksum_list.finish());
  if (WB_TRY(read_all(reader, limits::kib)) != summary.digest + '\n')
    return make_corrupt_backup_error("its contents do not match its digest");
  if (!WB_TRY(read_next_entry_name(reader)).empty())
    return make_corrupt_backup_error("something was added to it");
  return summary;
}

Status read_dump(const Stream& file, Sink& sink) {
  const auto source = file.open();
  tar::Reader reader(*source);
  for (std::string name; !(name = WB_TRY(read_next_entry_name(reader))).empty() && !parse_payload_id(name);) {
    if (name.starts_with(dump_directory)) WB_TRY(copy(reader, sink));
  }
  return {};
}

Status read_payloads(const Stream& file, const std::function<Status(Id, Source&)>& on_payload) {
  const auto source = file.open();
  tar::Reader reader(*source);
  for (std::string name; !(name = WB_TRY(read_next_entry_name(reader))).empty();) {
    if (const auto id = parse_payload_id(name)) WB_TRY(on_payload(*id, reader));
  }
  return {};
}

}  // namespace waybill::cli
