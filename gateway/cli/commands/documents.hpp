#pragma once

#include <filesystem>

#include "gateway/client/message.hpp"

// Conversion between the user's files and messages.
namespace waybill::cli {

// Derives fileName and contentType from `path`. "-" is standard input, which gets neither field.
Result<client::Message> read_document(const std::string& path);
// Builds one multipart/related body with the documents as attachments. The output is deterministic.
Result<client::Message> make_multipart_message(const std::vector<client::Message>& documents);

// On failure returns false and sets errno. `from` may remain as a second hard link.
bool rename_without_replacing(const std::filesystem::path& from, const std::filesystem::path& to);
// Writes the payload durably to a new file in `output_directory`, named after its sanitized fileName.
Result<std::filesystem::path> save_document(const std::filesystem::path& output_directory,
                                            const client::Message& message, std::int64_t sequence);

}  // namespace waybill::cli
