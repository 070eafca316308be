#pragma once

#include "gateway/api/request_context.hpp"
#include "gateway/api/route_schema.hpp"
#include "gateway/engine/partners/rate_limiter.hpp"

namespace waybill::api {

// Decides which API calls belong in the admin log, and records them. Thread-safe.
class AdminLog {
 public:
  AdminLog();

  // Returns `result`. If a successful GET (a payload or an export) cannot be logged, returns that error
  // instead.
  HandlerResult record_call(const Route& route, const RouteSchema& schema, const RequestContext& call,
                            HandlerResult result);

 private:
  bool should_record(const Route& route, const RequestContext& call, int status);

  // By client network and route, so that unauthenticated requests cannot fill the database.
  engine::RateLimiter anonymous_rate_limit_;
};

}  // namespace waybill::api
