#include "gateway/client/message.hpp"

#include "gateway/client/file.hpp"

namespace waybill::client {
namespace {

class FailingSource final : public Source {
 public:
  explicit FailingSource(Error error) : error_(std::move(error)) {}
  Result<std::string_view> next() override { return std::unexpected(error_); }

 private:
  Error error_;
};

}  // namespace

Result<Stream> file_payload(const std::filesystem::path& path) {
  const auto file = WB_TRY(File::open(path));
  std::error_code ignored_error;
  if (!std::filesystem::is_regular_file(path, ignored_error)) return spool_to_temp_file(*file);
  const auto size = WB_TRY(file->size());
  return Stream{size, [path, size]() -> std::unique_ptr<Source> {
                  const auto reopened_file = File::open(path);
                  if (!reopened_file) return std::make_unique<FailingSource>(reopened_file.error());
                  return make_file_stream(*reopened_file, 0, size).open();
                }};
}

}  // namespace waybill::client
