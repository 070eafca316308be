#pragma once

#include "gateway/base/id.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/tar/tar.hpp"

// The backup file format; see docs/backup.md. Every later version must be able to read what this one writes.
namespace waybill::cli {

struct BackupManifest {
  std::string installation;
  int schema_version = 0;
  Time created_at;
  std::string master_key;
};

// Writes a backup archive to `out`, which must outlive it. As a Sink it receives the database dump, after
// begin() and before add_payload(). Not thread-safe.
class BackupWriter final : public Sink {
 public:
  BackupWriter(Sink& out, Time created_at) : tar_(out, created_at, 0600) {}

  Status begin(const BackupManifest& manifest);
  Status write(std::string_view bytes) override;
  Status add_payload(Id id, const Stream& content);
  // Returns the digest.
  Result<std::string> close();

 private:
  Status add_entry(const std::string& name, const Stream& content);
  Status flush_dump();

  tar::Writer tar_;
  cms::Hasher checksum_list_hasher_{Digest::sha256};
  std::string dump_buffer_;
  int dump_part_count_ = 0;
};

struct BackupSummary {
  BackupManifest manifest;
  std::int64_t payload_count = 0;
  std::string digest;
};

// Reads the whole archive, and fails if any entry is missing, added or modified.
Result<BackupSummary> verify_backup(const Stream& file);

// These require a file that passed verify_backup().
Status read_dump(const Stream& file, Sink& sink);
Status read_payloads(const Stream& file, const std::function<Status(Id, Source&)>& on_payload);

}  // namespace waybill::cli
