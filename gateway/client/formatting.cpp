#include "gateway/client/formatting.hpp"

namespace waybill::client {
namespace {

Result<Message> convert_message(const Message& message, const formats::Settings& settings,
                                decltype(&formats::encode) conversion) {
  if (settings.format == formats::Format::raw) return message;
  WB_TRY(formats::check_size(message.payload.size));
  auto payload = WB_TRY(message.read());
  formats::Content content{message.subject, message.fields, std::move(payload)};
  content = WB_TRY(conversion(std::move(content), settings));
  return Message{std::move(content.subject), std::move(content.fields),
                 Stream::of(std::move(content.payload))};
}

}  // namespace

Result<Message> encode(const Message& message, const formats::Settings& settings) {
  return convert_message(message, settings, formats::encode);
}

Result<Message> decode(const Message& encoded_message, const formats::Settings& settings) {
  return convert_message(encoded_message, settings, formats::decode);
}

}  // namespace waybill::client
