#pragma once

#include "gateway/base/stream.hpp"

namespace waybill {

// Whether the installation was restored from a backup and not yet resumed. All nodes share it.
class SuspensionStore : public NonCopyable {
 public:
  virtual Result<bool> is_suspended() = 0;
  // Returns false if it was not suspended.
  virtual Result<bool> resume() = 0;
};

}  // namespace waybill
