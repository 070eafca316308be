#include "protocols/tar/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::tar {
namespace {

std::string get_archive_error(const ArchiveHandle& handle) {
  const char* reason = archive_error_string(handle.get());
  return escape_unprintable(reason != nullptr ? reason : "it ends too soon");
}

}  // namespace

Writer::Writer(Sink& out, Time modification_time, unsigned mode)
    : out_(out),
      modification_time_(modification_time),
      mode_(mode),
      tar_(archive_write_new(), archive_write_free) {
  // The GNU format supports files over 8 GiB without an extra header, so the archive size is known in
  // advance.
  archive_write_set_format_gnutar(tar_.get());
  archive_write_set_bytes_per_block(tar_.get(), 0);
  const auto write_callback = [](archive*, void* self, const void* bytes, std::size_t size) -> la_ssize_t {
    auto& writer = *static_cast<Writer*>(self);
    if (writer.write_status_)
      writer.write_status_ = writer.out_.write({static_cast<const char*>(bytes), size});
    return writer.write_status_ ? static_cast<la_ssize_t>(size) : -1;
  };
  archive_write_open(tar_.get(), this, nullptr, write_callback, nullptr);
}

// Otherwise libarchive would pad the incomplete file, and terminate the archive as if it were complete.
Writer::~Writer() {
  write_status_ = fail(Code::cancelled, "");
  tar_.reset();
}

Status Writer::begin_file(const std::string& path, std::uint64_t size) {
  WB_TRY(check_file_complete());
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), path.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | mode_);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_set_mtime(entry.get(), modification_time_.time_since_epoch() / std::chrono::seconds(1), 0);
  remaining_bytes_ = size;
  return check_result(archive_write_header(tar_.get(), entry.get()));
}

Status Writer::write(std::string_view bytes) {
  remaining_bytes_ -= bytes.size();
  return check_result(archive_write_data(tar_.get(), bytes.begin(), bytes.size()));
}

Status Writer::close() {
  WB_TRY(check_file_complete());
  return check_result(archive_write_close(tar_.get()));
}

Status Writer::check_result(std::int64_t result) const {
  if (result >= 0 || !write_status_) return write_status_;
  return fail(Code::internal, "cannot write the archive: " + get_archive_error(tar_));
}

Status Writer::check_file_complete() const {
  return remaining_bytes_ == 0 ? Status() : fail(Code::storage, "a stored payload is shorter than it was");
}

Reader::Reader(Source& source)
    : source_(source), tar_(archive_read_new(), archive_read_free), buffer_(limits::chunk_bytes, '\0') {
  archive_read_support_format_tar(tar_.get());
  const auto read_callback = [](archive*, void* self, const void** buffer) -> la_ssize_t {
    auto& reader = *static_cast<Reader*>(self);
    const auto chunk = reader.source_.next();
    if (!chunk) return reader.source_error_ = chunk.error(), -1;
    *buffer = chunk->data();
    return std::ssize(*chunk);
  };
  is_open_ = archive_read_open(tar_.get(), this, nullptr, read_callback, nullptr) == ARCHIVE_OK;
}

Result<std::optional<Entry>> Reader::next_entry() {
  archive_entry* entry = nullptr;
  do {
    const int result = is_open_ ? archive_read_next_header(tar_.get(), &entry) : ARCHIVE_FATAL;
    if (result == ARCHIVE_EOF) return std::nullopt;
    if (result != ARCHIVE_OK) return make_read_error();
  } while (archive_entry_filetype(entry) == AE_IFDIR);
  const char* raw_path = archive_entry_pathname(entry);
  std::string_view path = raw_path != nullptr ? raw_path : "";
  if (path.starts_with("./")) path.remove_prefix(2);
  return Entry{std::string(path), archive_entry_filetype(entry) == AE_IFREG &&
                                      archive_entry_hardlink(entry) == nullptr &&
                                      archive_entry_sparse_count(entry) == 0};
}

Result<std::string_view> Reader::next() {
  const auto size = archive_read_data(tar_.get(), buffer_.data(), buffer_.size());
  if (size < 0) return make_read_error();
  return std::string_view(buffer_.data(), size);
}

std::unexpected<Error> Reader::make_read_error() const {
  return std::unexpected(source_error_.value_or(
      Error{Code::invalid_document, "it is not a whole tar archive: " + get_archive_error(tar_)}));
}

}  // namespace waybill::tar
