#include "gateway/base/stream.hpp"

namespace waybill {
namespace {

class ConcatenatedSource final : public Source {
 public:
  explicit ConcatenatedSource(std::vector<Stream> parts) : parts_(std::move(parts)) {}

  Result<std::string_view> next() override {
    for (; index_ < parts_.size(); ++index_, current_.reset()) {
      if (!current_) current_ = parts_[index_].open();
      const auto chunk = WB_TRY(current_->next());
      if (!chunk.empty()) return chunk;
    }
    return std::string_view();
  }

 private:
  std::vector<Stream> parts_;
  std::size_t index_ = 0;
  std::unique_ptr<Source> current_;
};

}  // namespace

Status StringSink::write(std::string_view bytes) {
  text += bytes;
  return {};
}

Stream Stream::of(std::string bytes) {
  auto shared = std::make_shared<const std::string>(std::move(bytes));
  return {shared->size(), [shared] { return std::make_unique<ViewSource>(*shared, shared); }};
}

Stream Stream::concatenate(std::vector<Stream> parts) {
  std::uint64_t size = 0;
  for (const auto& part : parts) size += part.size;
  return {size, [all_parts = std::move(parts)] { return std::make_unique<ConcatenatedSource>(all_parts); }};
}

Status copy(Source& source, Sink& sink) {
  while (true) {
    const auto chunk = WB_TRY(source.next());
    if (chunk.empty()) return {};
    WB_TRY(sink.write(chunk));
  }
}

Result<std::string> read_all(Source& source, std::size_t max_bytes) {
  std::string bytes;
  while (true) {
    const auto chunk = WB_TRY(source.next());
    if (chunk.empty()) return bytes;
    if (chunk.size() > max_bytes - bytes.size()) {
      return fail(Code::too_large, "it is larger than the limit of " + std::to_string(max_bytes) + " bytes");
    }
    bytes += chunk;
  }
}

}  // namespace waybill
