#include "protocols/mime/transfer_encoding.hpp"

#include <gmime/gmime.h>

#include <array>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/headers.hpp"

namespace waybill::mime {
namespace {

// Decodes one chunk at a time into an internal buffer.
class Decoder : public Source {
 public:
  explicit Decoder(Reader& body) : body_(body) {}

  Result<std::string_view> next() final {
    while (true) {
      const auto text = WB_TRY(body_.peek(1)).substr(0, limits::chunk_bytes);
      body_.skip(text.size());
      // State carried over from the previous chunk adds a few bytes at most.
      if (buffer_.size() < text.size() + 8) buffer_.resize(text.size() + 8);
      const auto size = WB_TRY(decode_chunk(text, reinterpret_cast<unsigned char*>(buffer_.data())));
      if (size > 0 || text.empty()) return std::string_view(buffer_.data(), size);
    }
  }

 private:
  // `text` is empty at the end.
  virtual Result<std::size_t> decode_chunk(std::string_view text, unsigned char* out) = 0;

  Reader& body_;
  std::string buffer_;
};

enum class Base64Class : unsigned char { invalid, digit, space };

constexpr auto base64_classes = [] {
  std::array<Base64Class, 256> classes{};
  for (const unsigned char c :
       std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=")) {
    classes[c] = Base64Class::digit;
  }
  for (const unsigned char c : std::string_view(" \t\r\n")) classes[c] = Base64Class::space;
  return classes;
}();

// GLib skips invalid bytes and drops an incomplete group, either of which would hide corruption.
class Base64Decoder final : public Decoder {
 public:
  using Decoder::Decoder;

 private:
  Result<std::size_t> decode_chunk(std::string_view text, unsigned char* out) override {
    if (text.empty()) {
      if (digit_count_ % 4 == 1) return fail(Code::mime, "the base64 text is cut short");
      text = std::string_view("==").substr(0, (4 - digit_count_ % 4) % 4);
    }
    for (const unsigned char c : text) {
      const auto kind = base64_classes[c];
      if (kind == Base64Class::invalid)
        return fail(Code::mime, "the base64 text has a byte that is not base64");
      digit_count_ += kind == Base64Class::digit ? 1 : 0;
    }
    return g_base64_decode_step(text.data(), text.size(), out, &state_, &saved_);
  }

  std::uint64_t digit_count_ = 0;
  int state_ = 0;
  unsigned saved_ = 0;
};

class QuotedPrintableDecoder final : public Decoder {
 public:
  using Decoder::Decoder;

 private:
  Result<std::size_t> decode_chunk(std::string_view text, unsigned char* out) override {
    if (text.empty()) return 0;
    return g_mime_encoding_quoted_decode_step(reinterpret_cast<const unsigned char*>(text.data()),
                                              text.size(), out, &state_, &saved_);
  }

  int state_ = 0;
  guint32 saved_ = 0;
};

class IdentityDecoder final : public Source {
 public:
  explicit IdentityDecoder(Reader& body) : body_(body) {}
  Result<std::string_view> next() override { return body_.next(); }

 private:
  Reader& body_;
};

std::string get_transfer_encoding(const Fields& headers) {
  return ParameterizedValue::parse(headers.find("Content-Transfer-Encoding").value_or("")).value;
}

}  // namespace

bool is_encoded(const Fields& headers) {
  const auto encoding = get_transfer_encoding(headers);
  return !encoding.empty() && encoding != "binary" && encoding != "8bit" && encoding != "7bit";
}

Result<std::unique_ptr<Source>> decode_body(const Fields& headers, Reader& body) {
  if (!is_encoded(headers)) return std::make_unique<IdentityDecoder>(body);
  const auto encoding = get_transfer_encoding(headers);
  if (encoding == "base64") return std::make_unique<Base64Decoder>(body);
  if (encoding == "quoted-printable") return std::make_unique<QuotedPrintableDecoder>(body);
  return fail(Code::mime, "the Content-Transfer-Encoding " + quote(encoding) +
                              " is not one of binary, 8bit, 7bit, base64 and quoted-printable");
}

Result<std::string> read_body(const Fields& headers, Reader& body, std::size_t max_bytes) {
  const auto decoded = WB_TRY(decode_body(headers, body));
  return read_all(*decoded, max_bytes);
}

std::string to_base64(std::string_view bytes) {
  const std::unique_ptr<char, decltype(&g_free)> text(
      g_base64_encode(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()), g_free);
  return text.get();
}

std::string to_base64_lines(std::string_view bytes) {
  constexpr std::size_t line_chars = 76;
  const auto text = to_base64(bytes);
  std::string lines;
  for (std::size_t offset = 0; offset < text.size(); offset += line_chars)
    lines.append(text, offset, line_chars).append("\r\n");
  return lines;
}

Result<std::string> from_base64(std::string_view text) {
  ViewSource source(text);
  Reader reader(source);
  Base64Decoder decoder(reader);
  return read_all(decoder, text.size());
}

}  // namespace waybill::mime
