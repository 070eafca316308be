#pragma once

#include <optional>

#include "gateway/base/stream.hpp"

namespace waybill::curl {

class CommandTransfer;
struct Server;

// Before 8.9, libcurl does not read from the data connection of an FTP upload, on which a TLS 1.3 server
// sends session tickets. Closing with those unread resets the connection, so the server loses the end of the
// file, and the next data connection has no ticket to resume with. This class works around both for one
// CommandTransfer, on that transfer's thread.
class FtpsDataChannelWorkaround : NonCopyable {
 public:
  static bool is_needed();

  FtpsDataChannelWorkaround(CommandTransfer& transfer, const Server& server);
  ~FtpsDataChannelWorkaround() override;

  void expect_upload(std::uint64_t bytes) { upload_bytes_ = bytes; }

 private:
  void drain_before_close(int socket);

  CommandTransfer& transfer_;
  const Server& server_;
  std::optional<std::uint64_t> upload_bytes_;
};

}  // namespace waybill::curl
