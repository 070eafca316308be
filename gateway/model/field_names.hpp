#pragma once

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

// The canonical names of the fields that the gateway reads or writes. docs/messages.md explains each.
namespace waybill::field {

inline constexpr const char* standard = "standardID";
inline constexpr const char* from = "fromTp";
inline constexpr const char* to = "toTp";
inline constexpr const char* operation = "operationID";
inline constexpr const char* operation_type = "operationType";
inline constexpr const char* transaction = "transactionID";
inline constexpr const char* conversation = "conversation";
inline constexpr const char* closure = "closure";
inline constexpr const char* file_name = "fileName";
inline constexpr const char* content_type = "contentType";
inline constexpr const char* status_code = "statusCode";
inline constexpr const char* status_message = "statusMsg";
inline constexpr const char* details = "details";
inline constexpr const char* duplicate = "duplicate";
inline constexpr const char* resend = "resend";
inline constexpr const char* resend_of = "resendOf";
inline constexpr const char* time_limit = "timeLimit";
inline constexpr const char* attachment = "attachment";
inline constexpr const char* attachments = "attachments";
inline constexpr const char* advisory_subject = "advisorySubject";
inline constexpr const char* advisory = "advisory";
inline constexpr const char* listener = "listener";
inline constexpr const char* subject = "subject";
inline constexpr const char* correlation = "correlationID";
inline constexpr const char* message = "messageID";
inline constexpr const char* payload_url = "payloadUrl";
inline constexpr const char* payload_size = "payloadSize";
inline constexpr const char* input_file = "inputFile";

// Converts a publisher's field names, including BusinessConnect's aliases, to the names above. Rejects fields
// that are too large, are not printable text, or occur twice with different values.
Result<Fields> normalise(const Fields& input);

}  // namespace waybill::field
