#pragma once

#include "gateway/interfaces/http.hpp"

namespace waybill::console {

// Returns a handler that serves the console's embedded assets and forwards every other request to
// `api_handler`.
HttpHandler make_console_handler(HttpHandler api_handler);

}  // namespace waybill::console
