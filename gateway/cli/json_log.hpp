#pragma once

namespace waybill::cli {

// Formats each later log line as a JSON object. Leading NAME=VALUE tokens of a message become members of that
// object.
void enable_json_logging();

}  // namespace waybill::cli
