#pragma once

#include "gateway/base/stream.hpp"

namespace waybill::engine {

// A sink that discards its input.
class NullSink final : public Sink {
 public:
  Status write(std::string_view /*bytes*/) override { return {}; }
};

}  // namespace waybill::engine
