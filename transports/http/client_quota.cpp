#include "transports/http/client_quota.hpp"

namespace waybill::http {

ClientQuota::Permit ClientQuota::try_acquire(const std::string& client_key) {
  const auto reserved_count = capacity_ / 4;
  const auto light_usage_limit = reserved_count / 16;
  const std::scoped_lock lock(mutex_);
  const auto found = counts_by_client_.find(client_key);
  const bool is_light_user = found == counts_by_client_.end() || found->second < light_usage_limit;
  if (acquired_count_ >= (is_light_user ? capacity_ : capacity_ - reserved_count)) return nullptr;
  ++acquired_count_;
  ++counts_by_client_[client_key];
  return {this, PermitDeleter{client_key}};
}

void ClientQuota::release(const std::string& client_key) {
  const std::scoped_lock lock(mutex_);
  --acquired_count_;
  if (--counts_by_client_[client_key] == 0) counts_by_client_.erase(client_key);
}

}  // namespace waybill::http
