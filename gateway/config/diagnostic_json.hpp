#pragma once

#include <boost/json/value.hpp>

#include "gateway/config/diagnostic.hpp"

namespace waybill::config {

// The JSON representation that the API and the command line use.
boost::json::array diagnostics_to_json(const std::vector<Diagnostic>& diagnostics);

}  // namespace waybill::config
