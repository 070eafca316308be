#include "transports/http/fair_thread_pool.hpp"

namespace waybill::http {

void FairThreadPool::post(const std::string& client_key, Task task) {
  {
    const std::scoped_lock lock(mutex_);
    const auto [queue, is_new] = queues_by_client_.try_emplace(client_key);
    queue->second.push_back(std::move(task));
    if (is_new) round_robin_order_.push_back(queue);
  }
  thread_pool_.post([this] { pop_next_task()(); });
}

FairThreadPool::Task FairThreadPool::pop_next_task() {
  const std::scoped_lock lock(mutex_);
  const auto queue = round_robin_order_.front();
  round_robin_order_.pop_front();
  auto task = std::move(queue->second.front());
  queue->second.pop_front();
  if (queue->second.empty()) {
    queues_by_client_.erase(queue);
  } else {
    round_robin_order_.push_back(queue);
  }
  return task;
}

}  // namespace waybill::http
