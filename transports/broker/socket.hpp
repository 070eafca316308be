#pragma once

#include "gateway/interfaces/bridge.hpp"

struct bio_st;

namespace waybill::broker {

// A connection to a broker, for one thread at a time. Every call has a deadline.
class Socket : NonCopyable {
 public:
  static Result<std::unique_ptr<Socket>> connect(const std::string& url);
  Socket(bio_st* chain, std::string host);
  ~Socket() override;

  const std::string& get_host() const { return host_; }
  // Trusts only `settings.trust` if that is set, and otherwise the system's roots.
  Status start_tls(const BridgeSettings& settings);
  // Returns when bytes arrive, or after `timeout`. Another thread may use the socket meanwhile.
  void wait_until_readable(Duration timeout) const;
  // Runs `operation`. During it, every write first calls `check_lease`, and fails if that does.
  Status guard_writes(const LeaseCheck& check_lease, const std::function<Status()>& operation);
  // Empty if no bytes arrive within `timeout`. The view is valid until the next read.
  Result<std::string_view> read(Duration timeout);
  Status write(std::string_view bytes);

 private:
  Status perform_handshake();
  // False if `deadline` passes first.
  bool wait_until_ready(Time deadline);
  std::unexpected<Error> make_socket_error() const;

  bio_st* chain_;
  int descriptor_ = -1;
  std::string host_;
  LeaseCheck write_guard_;
  std::string buffer_ = std::string(limits::chunk_bytes, '\0');
};

inline std::unexpected<Error> make_broker_error(const std::string& reason) {
  return make_transient_error(Code::unavailable, escape_unprintable(reason));
}

}  // namespace waybill::broker
