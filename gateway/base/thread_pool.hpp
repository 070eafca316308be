#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

// Background execution: a thread pool and a periodic task. Both own their threads and are thread-safe.
namespace waybill {

// Called for an exception on a background thread, or when a thread cannot be created. Must not throw. The
// default handler writes to standard error.
using ThreadErrorHandler = void (*)(const char* message);
void set_thread_error_handler(ThreadErrorHandler handler);
// Returns false if `function` threw. The exception's message is passed to the ThreadErrorHandler.
bool call_catching_exceptions(const std::function<void()>& function);

// A pool for blocking tasks. Threads start on demand, up to `max_threads`, and exit after an idle timeout.
// One thread always remains, so tasks still run when thread creation fails. An exception terminates only the
// task that threw it.
class ThreadPool : NonCopyable {
 public:
  explicit ThreadPool(std::size_t max_threads);
  ~ThreadPool() override;

  void post(std::move_only_function<void()> task);
  // Blocks until all tasks have run, including those posted during the call.
  void drain();
  // Temporarily less than `max_threads` after thread creation has failed.
  std::size_t get_capacity() const;

 private:
  std::size_t get_capacity_locked() const;
  void start_thread();
  void run_worker(std::list<std::thread>::iterator self);

  const std::size_t max_threads_;
  mutable std::mutex mutex_;
  std::condition_variable task_posted_;
  std::condition_variable state_changed_;
  std::deque<std::move_only_function<void()>> tasks_;
  std::list<std::thread> threads_;
  std::thread last_exited_thread_;
  std::size_t idle_count_ = 0;
  std::size_t busy_count_ = 0;
  std::size_t reduced_capacity_ = 0;
  Time reduced_until_;
  bool is_stopping_ = false;
};

// Runs `task` on its own thread until destroyed: immediately, and then after each wake() or after the delay
// that `task` returned. After an exception the delay is one second.
class PeriodicTask : NonCopyable {
 public:
  explicit PeriodicTask(std::function<Duration()> task);
  void wake();

 private:
  std::mutex mutex_;
  std::condition_variable_any state_changed_;
  bool is_wake_requested_ = false;
  std::jthread thread_;
};

}  // namespace waybill
