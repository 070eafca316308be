#pragma once

#include "gateway/interfaces/remote_clients.hpp"

namespace waybill::curl {

// The factory owns the connection pool, and must outlive every client that it creates. Thread-safe.
std::unique_ptr<RemoteClientFactory> make_remote_client_factory();

}  // namespace waybill::curl
