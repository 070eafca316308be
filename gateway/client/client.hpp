#pragma once

// Umbrella header of the client library. Installed as <waybill/client.hpp>.
#include "gateway/client/address.hpp"
#include "gateway/client/formatting.hpp"
#include "gateway/client/gateway.hpp"
#include "gateway/client/listener.hpp"
#include "gateway/client/sender.hpp"
#include "gateway/model/field_names.hpp"
