#pragma once

#include "gateway/interfaces/bridge.hpp"

namespace waybill::directory {

// A bridge that exchanges messages as files in directories. `settings` must outlive it.
BusConnector make_connector(const BridgeSettings& settings);

// Opens a regular file that is inside one of `directories` after all links are resolved. A relative `name` is
// resolved against the first directory.
Result<Stream> open_input_file(const std::vector<std::filesystem::path>& directories,
                               const std::string& name);

}  // namespace waybill::directory
