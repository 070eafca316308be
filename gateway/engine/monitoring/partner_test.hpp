#pragma once

#include "gateway/engine/engine.hpp"
#include "gateway/interfaces/remote_clients.hpp"

// The connectivity checks of `waybill partner test`.
namespace waybill::engine {

enum class StepResult { passed, warning, failed, unchecked };
constexpr auto get_enum_names(StepResult) { return std::array{"passed", "warning", "failed", "unchecked"}; }

struct TestStep {
  // "acme, EZComm: sending by as2"
  std::string subject;
  // agreement, name lookup, connection, TLS, login, address, listing, certificates or document
  std::string name;
  StepResult result = StepResult::passed;
  std::string detail;
  // Set for a failure or a warning.
  std::string suggested_fix;
};

// Tests each send and receive configuration of `partner`, up to its first failed step. Unless `should_send`
// is set, no document is transferred.
Result<std::vector<TestStep>> test_partner(Engine& engine, RemoteClientFactory& client_factory,
                                           const std::string& partner, bool should_send);

}  // namespace waybill::engine
