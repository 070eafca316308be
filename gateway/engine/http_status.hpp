#pragma once

#include "gateway/interfaces/http.hpp"

namespace waybill::engine {

// Maps `error` to an HTTP status code.
int to_http_status(const Error& error);
// Adds Retry-After for the statuses 429 and 503.
HttpResponse make_response(int status, std::string content_type, std::string body);
HttpResponse make_text_response(int status, const std::string& line);

}  // namespace waybill::engine
