#include "gateway/base/limits.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/reader.hpp"

namespace waybill::mime {
namespace {

constexpr std::size_t bytes_per_base64_line = 57;

class Base64Encoder final : public Source {
 public:
  explicit Base64Encoder(std::unique_ptr<Source> source) : reader_(std::move(source)) {}

  Result<std::string_view> next() override {
    auto bytes = WB_TRY(reader_.peek(bytes_per_base64_line)).substr(0, limits::chunk_bytes);
    if (bytes.size() > bytes_per_base64_line) bytes.remove_suffix(bytes.size() % bytes_per_base64_line);
    lines_ = bytes.empty() ? "" : to_base64_lines(bytes);
    reader_.skip(bytes.size());
    return lines_;
  }

 private:
  Reader reader_;
  std::string lines_;
};

}  // namespace

Stream to_base64_lines(Stream bytes) {
  const auto line_count = (bytes.size + bytes_per_base64_line - 1) / bytes_per_base64_line;
  return {(bytes.size + 2) / 3 * 4 + 2 * line_count,
          [open = std::move(bytes.open)] { return std::make_unique<Base64Encoder>(open()); }};
}

}  // namespace waybill::mime
