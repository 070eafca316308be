#pragma once

#include <string_view>

#include "gateway/interfaces/remote_clients.hpp"

// FTP uses 530 and 550 for both permanent and transient errors, so only the reply text distinguishes them.
// Unrecognized text gives the result that cannot lose data. Each `reply` starts with its code.
namespace waybill::curl {

// Whether the text names a limit, a lock or maintenance.
bool indicates_transient_error(std::string_view reply);
// Whether a 5xx reply may differ on a later attempt.
bool is_transient_reply(std::string_view reply, bool is_logged_in);
FailureReply classify_reply(std::string_view reply);
// Whether a rejected LIST or NLST states that the directory has no files.
bool reports_empty_directory(std::string_view reply);

}  // namespace waybill::curl
