#pragma once

#include <filesystem>
#include <string>

#include "gateway/base/fields.hpp"
#include "gateway/base/stream.hpp"

// The message type that senders and listeners share.
namespace waybill::client {

struct Message {
  // When sending, this may be an address: see address.hpp.
  std::string subject;
  Fields fields;
  // Stream::of(bytes), or file_payload(path).
  Stream payload;

  // Reads the whole payload into memory.
  Result<std::string> read() const { return read_all(*payload.open(), payload.size); }
};

// Streams the file in chunks, and keeps it open only while the payload is being read.
Result<Stream> file_payload(const std::filesystem::path& path);

}  // namespace waybill::client
