#include "gateway/client/ledger_record.hpp"

#include <zlib.h>

#include <array>
#include <boost/endian/buffers.hpp>
#include <cstring>

#include "gateway/base/limits.hpp"

namespace waybill::client {
namespace {

constexpr std::string_view record_magic = "\xF1WBR";

using Checksum = boost::endian::little_uint32_buf_t;

// Followed by the metadata, the payload, and their checksum.
struct RecordHeader {
  std::array<char, record_magic.size()> magic;
  Record::Kind kind;
  boost::endian::little_uint64_buf_t number;
  boost::endian::little_uint32_buf_t metadata_size;
  boost::endian::little_uint64_buf_t payload_size;
  Checksum checksum;
};

template <typename T>
std::string_view as_byte_view(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::uint32_t compute_checksum(std::string_view bytes, std::uint32_t initial_checksum = 0) {
  return bytes.empty()
             ? initial_checksum
             : crc32_z(initial_checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::uint32_t compute_checksum(const RecordHeader& header) {
  return compute_checksum(as_byte_view(header).substr(0, sizeof header - sizeof header.checksum));
}

std::optional<RecordHeader> parse_record_header(std::string_view bytes) {
  RecordHeader header{};
  if (bytes.size() < sizeof header || !bytes.starts_with(record_magic)) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.checksum.value() == compute_checksum(header) ? std::optional(header) : std::nullopt;
}

Result<bool> has_valid_checksum(const Record& record, const File& file, std::uint64_t end_offset) {
  auto checksum = compute_checksum(record.metadata);
  const auto source = record.payload.open();
  for (std::uint64_t processed_bytes = 0; processed_bytes < record.payload.size;) {
    const auto chunk = WB_TRY(source->next());
    checksum = compute_checksum(chunk, checksum);
    processed_bytes += chunk.size();
  }
  std::string stored_checksum(sizeof(Checksum), '\0');
  WB_TRY(file.read_at(end_offset - stored_checksum.size(), stored_checksum));
  return stored_checksum == as_byte_view(Checksum(checksum));
}

}  // namespace

Result<std::uint64_t> write_record(File& file, const Record& record) {
  RecordHeader header{.kind = record.kind};
  record_magic.copy(header.magic.data(), header.magic.size());
  header.number = record.number;
  header.metadata_size = record.metadata.size();
  header.payload_size = record.payload.size;
  header.checksum = compute_checksum(header);
  // Buffered, so that a small record takes a single write.
  auto write_buffer = std::string(as_byte_view(header)) + record.metadata;
  auto checksum = compute_checksum(record.metadata);
  const auto source = record.payload.open();
  for (std::uint64_t processed_bytes = 0; processed_bytes < record.payload.size;) {
    const auto chunk = WB_TRY(source->next());
    processed_bytes += chunk.size();
    if (chunk.empty() || processed_bytes > record.payload.size) {
      return fail(Code::truncated, "the payload does not have the size that it states");
    }
    checksum = compute_checksum(chunk, checksum);
    if (write_buffer.size() + chunk.size() <= limits::chunk_bytes) {
      write_buffer += chunk;
    } else {
      WB_TRY(file.write(std::exchange(write_buffer, {})));
      WB_TRY(file.write(chunk));
    }
  }
  WB_TRY(file.write(write_buffer.append(as_byte_view(Checksum(checksum)))));
  return sizeof header + record.metadata.size() + record.payload.size + sizeof(Checksum);
}

Result<RecordReadResult> read_record(const std::shared_ptr<File>& file, std::uint64_t offset,
                                     std::uint64_t file_size, bool verify_checksum) {
  std::string bytes(std::min<std::uint64_t>(sizeof(RecordHeader), file_size - offset), '\0');
  WB_TRY(file->read_at(offset, bytes));
  const auto header = parse_record_header(bytes);
  if (!header) return RecordReadResult{.end_offset = offset + 1};
  const auto payload_offset = offset + sizeof *header + header->metadata_size.value();
  const auto end_offset = payload_offset + header->payload_size.value() + sizeof(Checksum);
  if (end_offset > file_size || end_offset < offset) return RecordReadResult{.end_offset = file_size};
  Record record{header->kind, header->number.value(), std::string(header->metadata_size.value(), '\0'),
                make_file_stream(file, payload_offset, header->payload_size.value())};
  WB_TRY(file->read_at(offset + sizeof *header, record.metadata));
  if (verify_checksum && !WB_TRY(has_valid_checksum(record, *file, end_offset)))
    return RecordReadResult{.end_offset = end_offset};
  return RecordReadResult{std::move(record), end_offset};
}

Result<bool> has_message_after(const File& file, std::uint64_t offset, std::uint64_t file_size) {
  for (std::string window; offset < file_size; offset += limits::chunk_bytes) {
    window.resize(std::min<std::uint64_t>(limits::chunk_bytes + sizeof(RecordHeader), file_size - offset));
    WB_TRY(file.read_at(offset, window));
    for (auto position = window.find(record_magic); position != std::string::npos;
         position = window.find(record_magic, position + 1)) {
      const auto header = parse_record_header(std::string_view(window).substr(position));
      if (header && header->kind == Record::Kind::message) return true;
    }
  }
  return false;
}

}  // namespace waybill::client
