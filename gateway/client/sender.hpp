#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "gateway/client/gateway.hpp"

// Certified sending of messages through a local ledger.
namespace waybill::client {

// A message that the gateway refused permanently. It stays in the ledger until retry() or discard().
struct Refusal {
  // The message's number in the ledger.
  std::uint64_t number = 0;
  Message message;
  Error cause;
};

// The delivery status of a message on a private subject.
struct Advisory {
  enum class Kind {
    // Confirmed by one listener.
    confirmed,
    // Confirmed by all listeners.
    complete,
    failed
  };

  Kind kind = Kind::failed;
  std::string transaction_id;
  // All fields of the advisory, such as the listener, or statusCode and details.
  Fields fields;
};
constexpr auto get_enum_names(Advisory::Kind) { return std::array{"confirmed", "complete", "failed"}; }

struct SenderOptions {
  // The ledger file. If empty, the ledger is in memory and is lost when the process exits.
  std::filesystem::path ledger;
  // If false, the ledger survives a process crash but not a power failure.
  bool sync = true;
  // Over this, send() fails with Code::backlog_full. By default 256 MiB in memory, and no limit in a file.
  std::optional<std::uint64_t> capacity_bytes;
  // The number of concurrent publish requests. More than one is faster, but does not preserve order.
  int connections = 1;
  // Required for advisories, which are queued under this name while the sender is offline.
  std::string name;

  // These run on the sender's own threads, and must not throw.
  std::function<void(const Accepted&)> on_accepted;
  std::function<void(const Refusal&)> on_refused;
  std::function<void(const Advisory&)> on_advisory;
  // The gateway is down or busy, or rejects the token; the sender keeps retrying.
  std::function<void(const Error&)> on_outage;
};

// Accepts messages whether or not the gateway is up, and delivers each once. Owns its ledger and its sending
// threads. Thread-safe.
class Sender : public NonCopyable {
 public:
  // Starts to deliver what an earlier process left in the ledger.
  static Result<std::unique_ptr<Sender>> open(Gateway gateway, SenderOptions options = {});

  // Returns the message's transactionID once the message is in the ledger.
  virtual Result<std::string> send(Message message) = 0;
  // Waits until the gateway has committed every message. Fails if any is refused, or still pending after
  // `timeout`.
  virtual Status flush(Duration timeout) = 0;
  virtual std::size_t get_pending_count() const = 0;

  virtual Result<std::vector<Refusal>> refused() const = 0;
  // Queues the message again, for example after the configuration was corrected.
  virtual Status retry(const Refusal& refusal) = 0;
  virtual Status discard(const Refusal& refusal) = 0;
};

}  // namespace waybill::client
