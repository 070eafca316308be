#include "gateway/engine/http_status.hpp"

namespace waybill::engine {

int to_http_status(const Error& error) {
  switch (error.code) {
    case Code::unauthenticated:
      return 401;
    case Code::forbidden:
      return 403;
    case Code::not_found:
    case Code::no_listener:
      return 404;
    case Code::conflict:
    case Code::backlog_held:
    case Code::too_late:
      return 409;
    case Code::too_large:
      return 413;
    case Code::unknown_partner:
    case Code::unknown_operation:
    case Code::configuration:
    case Code::invalid_document:
    case Code::edi_envelope:
      return 422;
    case Code::backlog_full:
    case Code::throttled:
      return 429;
    case Code::unavailable:
    case Code::storage:
      return 503;
    case Code::sign:
    case Code::encrypt:
    case Code::compress:
    case Code::internal:
      return 500;
    default:
      return 400;
  }
}

HttpResponse make_response(int status, std::string content_type, std::string body) {
  HttpResponse response{status,
                        {{"Content-Type", std::move(content_type)}, {"X-Content-Type-Options", "nosniff"}},
                        Stream::of(std::move(body))};
  if (status == 429 || status == 503) response.headers.add("Retry-After", "1");
  return response;
}

HttpResponse make_text_response(int status, const std::string& line) {
  return make_response(status, "text/plain; charset=utf-8", line + '\n');
}

}  // namespace waybill::engine
