#pragma once

#include "gateway/client/listener.hpp"

// Prints a delivered message to stdout. Payloads of any size are streamed in bounded memory.
namespace waybill::cli {

// One line, with the subject and the fields.
std::string format_message_header(const client::Delivery& message);
// Control characters become \xNN on a terminal; elsewhere the bytes are exact.
Status print_payload(const Stream& payload, bool append_newline);
// Prints one line in the format of the API's pull response, with the payload in base64 or, if set,
// `saved_path`.
Status print_message_json(const client::Delivery& message, const std::string& saved_path);

}  // namespace waybill::cli
