#pragma once

#include "gateway/client/listener.hpp"

namespace waybill::cli {

// Runs the `listen --exec` command with `payload` on stdin and the message's metadata and fields in its
// environment. No message data is interpolated into the command. Fails unless the exit status is 0.
Status run_shell_command(const std::string& command, const client::Delivery& message, const Stream& payload);

}  // namespace waybill::cli
