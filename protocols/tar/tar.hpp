#pragma once

#include <optional>

#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

struct archive;

// Tar archives as streams, through libarchive.
namespace waybill::tar {

inline constexpr std::uint64_t block_bytes = 512;

using ArchiveHandle = std::unique_ptr<archive, int (*)(archive*)>;

// As a Sink, it receives the content of the file that begin_file() last started. Borrows `out`; not
// thread-safe.
class Writer final : public Sink {
 public:
  Writer(Sink& out, Time modification_time, unsigned mode);
  // Aborts the archive unless close() was called.
  ~Writer() override;

  // `path` must be shorter than 100 bytes. Both methods fail if the previous file did not reach its declared
  // size.
  Status begin_file(const std::string& path, std::uint64_t size);
  Status close();
  Status write(std::string_view bytes) override;

 private:
  Status check_result(std::int64_t result) const;
  Status check_file_complete() const;

  Sink& out_;
  const Time modification_time_;
  const unsigned mode_;
  Status write_status_;
  std::uint64_t remaining_bytes_ = 0;
  ArchiveHandle tar_;
};

struct Entry {
  std::string path;
  // False for a link, a device or a sparse file.
  bool is_regular_file = false;
};

// As a Source, it yields the content of the current entry. Borrows `source`; not thread-safe.
class Reader final : public Source {
 public:
  explicit Reader(Source& source);

  // Skips directories. Returns nullopt after the last entry.
  Result<std::optional<Entry>> next_entry();
  Result<std::string_view> next() override;

 private:
  std::unexpected<Error> make_read_error() const;

  Source& source_;
  std::optional<Error> source_error_;
  ArchiveHandle tar_;
  bool is_open_ = false;
  std::string buffer_;
};

}  // namespace waybill::tar
