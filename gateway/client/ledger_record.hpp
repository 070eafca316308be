#pragma once

#include <optional>

#include "gateway/client/file.hpp"

// The file format of a sender's ledger: a header line followed by append-only records.
namespace waybill::client {

inline constexpr std::string_view ledger_file_header = "waybill ledger 1\n";

struct Record {
  enum class Kind : std::uint8_t { message = 1, refused, requeued, settled };

  Kind kind = Kind::message;
  // The number of the message that this record contains or refers to.
  std::uint64_t number = 0;
  // JSON: a message's subject and fields, or why it was refused.
  std::string metadata;
  Stream payload;
};

// Writes at the current file position and returns the byte count. A failure may leave a partial record.
Result<std::uint64_t> write_record(File& file, const Record& record);

struct RecordReadResult {
  // Absent if the record is truncated or fails its checksum.
  std::optional<Record> record;
  // The offset of the next record; a best estimate if this one is corrupt.
  std::uint64_t end_offset = 0;
};

// `verify_checksum` reads the whole payload.
Result<RecordReadResult> read_record(const std::shared_ptr<File>& file, std::uint64_t offset,
                                     std::uint64_t file_size, bool verify_checksum);
// Returns whether a message record starts at or after `offset`, in which case the preceding damage is not a
// torn write.
Result<bool> has_message_after(const File& file, std::uint64_t offset, std::uint64_t file_size);

}  // namespace waybill::client
