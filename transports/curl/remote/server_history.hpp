#pragma once

#include <atomic>

#include "gateway/base/time.hpp"

namespace waybill::curl {

// What this process has observed of one directory under one login. It disambiguates later replies.
// Thread-safe.
struct ServerHistory {
  // FTP's 550 to SIZE or MDTM means "no such file" only if the command is known to work.
  std::atomic<bool> supports_size = false;
  std::atomic<bool> supports_mdtm = false;
  std::atomic<Time> logged_in_at{Time()};
};

}  // namespace waybill::curl
