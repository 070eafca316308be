#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/base/result.hpp"

// Byte stream abstractions.
namespace waybill {

// A non-copyable base with a virtual destructor, for interfaces and other objects used through references.
class NonCopyable {
 public:
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;
  virtual ~NonCopyable() = default;
};

class Source : public NonCopyable {
 public:
  // The returned view is valid until the next call. An empty chunk means end of stream, also on later calls.
  virtual Result<std::string_view> next() = 0;
};

class Sink : public NonCopyable {
 public:
  virtual Status write(std::string_view bytes) = 0;
};

// Reads bytes that the caller, or `owner`, keeps alive.
class ViewSource final : public Source {
 public:
  explicit ViewSource(std::string_view bytes, std::shared_ptr<const void> owner = nullptr)
      : remaining_(bytes), owner_(std::move(owner)) {}
  Result<std::string_view> next() override { return std::exchange(remaining_, {}); }

 private:
  std::string_view remaining_;
  std::shared_ptr<const void> owner_;
};

class StringSink final : public Sink {
 public:
  Status write(std::string_view bytes) override;
  std::string text;
};

// Bytes of a known size that can be read any number of times. Shares ownership of the underlying data.
struct Stream {
  std::uint64_t size = 0;
  std::function<std::unique_ptr<Source>()> open = [] { return std::make_unique<ViewSource>(""); };

  static Stream of(std::string bytes);
  static Stream concatenate(std::vector<Stream> parts);
};

Status copy(Source& source, Sink& sink);
// Fails with Code::too_large as soon as the size exceeds `max_bytes`.
Result<std::string> read_all(Source& source, std::size_t max_bytes);

}  // namespace waybill
