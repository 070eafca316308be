#include "gateway/cli/commands/documents.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "gateway/base/id.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/file.hpp"
#include "gateway/client/gateway.hpp"
#include "gateway/model/field_names.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::cli {
namespace {

std::string guess_content_type(const std::filesystem::path& path) {
  static const Fields types{{".xml", "application/xml"},
                            {".json", "application/json"},
                            {".x12", "application/edi-x12"},
                            {".edifact", "application/edifact"},
                            {".edi", "application/edi-consent"},
                            {".csv", "text/csv"},
                            {".txt", "text/plain"},
                            {".html", "text/html"},
                            {".pdf", "application/pdf"},
                            {".zip", "application/zip"},
                            {".gz", "application/gzip"},
                            {".png", "image/png"},
                            {".jpg", "image/jpeg"},
                            {".jpeg", "image/jpeg"},
                            {".tif", "image/tiff"},
                            {".tiff", "image/tiff"}};
  return std::string(types.find(path.extension().string()).value_or("application/octet-stream"));
}

std::string format_attachment_headers(const Fields& fields) {
  const auto name = fields.get(field::file_name);
  const auto encoded = client::percent_encode(name);
  auto disposition = encoded == name ? "; filename=\"" + name + '"' : "; filename*=UTF-8''" + encoded;
  if (name.empty()) disposition.clear();
  return fmt::format(
      "Content-Type: {}\r\nContent-Transfer-Encoding: binary\r\nContent-Disposition: attachment{}\r\n\r\n",
      fields.find(field::content_type).value_or(guess_content_type("")), disposition);
}

// Strips directories and leading dots, dashes and spaces. An empty, overlong or unprintable name is replaced.
std::filesystem::path sanitize_file_name(std::string_view untrusted_name, std::int64_t sequence) {
  // Leaves space for a suffix within the 255-byte file name limit.
  constexpr std::size_t max_name_bytes = 200;
  auto name = untrusted_name.substr(untrusted_name.find_last_of("/\\") + 1);
  name.remove_prefix(std::min(name.find_first_not_of(".- "), name.size()));
  if (name.empty() || name.size() > max_name_bytes || !is_printable(name))
    return fmt::format("message-{}", sequence);
  return name;
}

Result<std::filesystem::path> save_via_temp_file(const std::filesystem::path& temp_path,
                                                 const client::Message& message, std::int64_t sequence) {
  const auto file = WB_TRY(client::File::open(temp_path, O_WRONLY | O_CREAT | O_EXCL, 0666));
  WB_TRY(copy_with_progress(message.payload, *file, "Receiving"));
  WB_TRY(file->sync());
  const auto name = sanitize_file_name(message.fields.get(field::file_name), sequence);
  for (const auto& suffix : {std::string(), fmt::format("-{}", sequence), "-" + Id::make().text()}) {
    auto path = temp_path.parent_path() / (name.stem().string() + suffix + name.extension().string());
    if (rename_without_replacing(temp_path, path)) {
      WB_TRY(client::sync_parent_directory(path));
      return path;
    }
    if (errno != EEXIST) break;
  }
  return file->make_errno_error("rename");
}

}  // namespace

// Falls back to link() on file systems without RENAME_NOREPLACE, such as NFS.
bool rename_without_replacing(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  return errno == EINVAL && link(from.c_str(), to.c_str()) == 0;
}

Result<client::Message> read_document(const std::string& path) {
  client::Message document;
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0) print_notice("Type the message, and end it with Ctrl-D.");
    document.payload =
        WB_TRY(client::spool_to_temp_file(*client::File::duplicate_standard_stream(STDIN_FILENO)));
    return document;
  }
  document.payload = WB_TRY(client::file_payload(path));
  document.fields.set(field::file_name, escape_unprintable(std::filesystem::path(path).filename().string()));
  document.fields.set(field::content_type, guess_content_type(path));
  return document;
}

Result<client::Message> make_multipart_message(const std::vector<client::Message>& documents) {
  // The boundary is a hash of the documents: they cannot contain it, and a retry with the same transactionID
  // has identical content.
  cms::Hasher hasher(Digest::sha256);
  for (const auto& document : documents) WB_TRY(copy_with_progress(document.payload, hasher, "Reading"));
  const auto boundary = to_hex(hasher.finish());
  std::vector<Stream> parts;
  for (const auto& document : documents) {
    parts.push_back(Stream::of("--" + boundary + "\r\n" + format_attachment_headers(document.fields)));
    parts.push_back(document.payload);
    parts.push_back(Stream::of("\r\n"));
  }
  parts.push_back(Stream::of("--" + boundary + "--\r\n"));
  const auto type = fmt::format(R"(multipart/related; boundary="{}"; type="{}")", boundary,
                                guess_content_type(documents.front().fields.get(field::file_name)));
  return client::Message{.fields = {{field::content_type, type}},
                         .payload = Stream::concatenate(std::move(parts))};
}

Result<std::filesystem::path> save_document(const std::filesystem::path& output_directory,
                                            const client::Message& message, std::int64_t sequence) {
  const auto temp_path = output_directory / ("." + Id::make().text() + ".part");
  auto saved = save_via_temp_file(temp_path, message, sequence);
  unlink(temp_path.c_str());
  return saved;
}

}  // namespace waybill::cli
