#include <boost/json/basic_parser_impl.hpp>

#include "gateway/config/limits.hpp"
#include "gateway/config/syntax/builder.hpp"

namespace waybill::config {
namespace {

class JsonEventHandler {
 public:
  using StringView = boost::json::string_view;
  using ErrorCode = boost::system::error_code;

  static constexpr std::size_t max_object_size = limits::max_trading_config_bytes;
  static constexpr std::size_t max_array_size = limits::max_trading_config_bytes;
  static constexpr std::size_t max_key_size = limits::max_trading_config_bytes;
  static constexpr std::size_t max_string_size = limits::max_trading_config_bytes;

  JsonEventHandler(std::string_view text, TreeBuilder* builder) : remaining_(text), builder_(builder) {}

  bool on_document_begin(ErrorCode&) { return true; }
  bool on_document_end(ErrorCode&) { return true; }
  bool on_comment_part(StringView, ErrorCode&) { return true; }
  bool on_comment(StringView, ErrorCode&) { return true; }
  bool on_object_begin(ErrorCode&) { return begin_collection(Element::Kind::map); }
  bool on_array_begin(ErrorCode&) { return begin_collection(Element::Kind::list); }
  bool on_object_end(std::size_t, ErrorCode&) { return builder_->end_collection() != nullptr; }
  bool on_array_end(std::size_t, ErrorCode&) { return builder_->end_collection() != nullptr; }
  bool on_key_part(StringView part, std::size_t, ErrorCode&) { return append_part(part); }
  bool on_string_part(StringView part, std::size_t, ErrorCode&) { return append_part(part); }
  bool on_number_part(StringView part, ErrorCode&) { return append_part(part); }
  bool on_key(StringView last_part, std::size_t, ErrorCode&) { return finish_scalar(last_part); }
  bool on_string(StringView last_part, std::size_t, ErrorCode&) { return finish_scalar(last_part); }
  bool on_int64(std::int64_t, StringView last_part, ErrorCode&) { return finish_scalar(last_part); }
  bool on_uint64(std::uint64_t, StringView last_part, ErrorCode&) { return finish_scalar(last_part); }
  bool on_double(double, StringView last_part, ErrorCode&) { return finish_scalar(last_part); }
  bool on_bool(bool value, ErrorCode&) { return finish_scalar(value ? "true" : "false"); }
  bool on_null(ErrorCode&) { return builder_->add_scalar(Element::Kind::null, "", position_) != nullptr; }

 private:
  bool begin_collection(Element::Kind kind) {
    builder_->begin_collection(kind, position_);
    return true;
  }

  bool append_part(StringView part) {
    if (scalar_buffer_.empty()) advance_position(part.data());
    scalar_buffer_.append(part.data(), part.size());
    return true;
  }

  bool finish_scalar(StringView last_part) {
    append_part(last_part);
    return builder_->add_scalar(Element::Kind::scalar, std::exchange(scalar_buffer_, {}), position_) !=
           nullptr;
  }

  // The parser reports no positions, but most of its string views point into the input. For the others, the
  // position is unchanged.
  void advance_position(const char* pointer) {
    if (std::less<>()(pointer, remaining_.data()) ||
        std::less<>()(remaining_.data() + remaining_.size(), pointer))
      return;
    const auto consumed = remaining_.substr(0, static_cast<std::size_t>(pointer - remaining_.data()));
    for (const char c : consumed)
      position_ =
          c == '\n' ? Position{position_.line + 1, 1} : Position{position_.line, position_.column + 1};
    remaining_.remove_prefix(consumed.size());
  }

  std::string_view remaining_;
  TreeBuilder* builder_;
  Position position_{1, 1};
  std::string scalar_buffer_;
};

}  // namespace

bool build_from_json(std::string_view text, TreeBuilder& builder) {
  boost::json::parse_options options;
  // The builder's depth limit triggers first, and gives a specific diagnostic.
  options.max_depth = limits::max_config_depth + 1;
  boost::json::basic_parser<JsonEventHandler> parser(options, text, &builder);
  boost::system::error_code error;
  return parser.write_some(false, text.data(), text.size(), error) == text.size() && !error;
}

}  // namespace waybill::config
