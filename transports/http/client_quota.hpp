#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace waybill::http {

// A counting semaphore shared among clients. The last quarter is reserved for clients that hold few permits,
// so that a flooding client cannot lock out the others, while one load balancer can still use most of it.
// Thread-safe; must outlive its permits.
class ClientQuota {
 public:
  struct PermitDeleter {
    void operator()(ClientQuota* quota) const { quota->release(client_key); }
    std::string client_key;
  };
  using Permit = std::unique_ptr<ClientQuota, PermitDeleter>;

  explicit ClientQuota(std::size_t capacity) : capacity_(capacity) {}

  // Returns null if no permit is available to this client.
  Permit try_acquire(const std::string& client_key);

 private:
  void release(const std::string& client_key);

  const std::size_t capacity_;
  std::mutex mutex_;
  std::size_t acquired_count_ = 0;
  std::unordered_map<std::string, std::size_t> counts_by_client_;
};

}  // namespace waybill::http
