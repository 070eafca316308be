#pragma once

#include <memory>

#include "gateway/interfaces/http.hpp"

namespace waybill::curl {

// The client is thread-safe, and pools its connections between calls.
std::unique_ptr<HttpClient> make_http_client();

}  // namespace waybill::curl
