#pragma once

#include "gateway/client/message.hpp"
#include "protocols/formats/formats.hpp"

namespace waybill::client {

// Message-level wrappers of formats::encode() and formats::decode(). A raw message is returned unchanged, so
// its payload is still streamed.
Result<Message> encode(const Message& message, const formats::Settings& settings);
Result<Message> decode(const Message& encoded_message, const formats::Settings& settings);

}  // namespace waybill::client
