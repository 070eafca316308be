#pragma once

#include <map>

#include "gateway/base/thread_pool.hpp"

namespace waybill::http {

// A thread pool with one queue per client, served round-robin, so that a flooding client cannot starve the
// others. Thread-safe.
class FairThreadPool {
 public:
  using Task = std::move_only_function<void()>;

  explicit FairThreadPool(std::size_t max_threads) : thread_pool_(max_threads) {}

  void post(const std::string& client_key, Task task);
  void drain() { thread_pool_.drain(); }

 private:
  using Queues = std::map<std::string, std::list<Task>>;

  Task pop_next_task();

  std::mutex mutex_;
  Queues queues_by_client_;
  std::deque<Queues::iterator> round_robin_order_;
  ThreadPool thread_pool_;
};

}  // namespace waybill::http
