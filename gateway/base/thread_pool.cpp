#include "gateway/base/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <system_error>

namespace waybill {
namespace {

std::atomic<ThreadErrorHandler> thread_error_handler{
    [](const char* message) { std::ignore = std::fprintf(stderr, "waybill: %s\n", message); }};

}  // namespace

void set_thread_error_handler(ThreadErrorHandler handler) { thread_error_handler = handler; }

bool call_catching_exceptions(const std::function<void()>& function) {
  try {
    function();
    return true;
  } catch (const std::exception& error) {
    thread_error_handler.load()(error.what());
    return false;
  }
}

ThreadPool::ThreadPool(std::size_t max_threads) : max_threads_(max_threads) {
  const std::scoped_lock lock(mutex_);
  start_thread();
}

ThreadPool::~ThreadPool() {
  drain();
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  task_posted_.notify_all();
  state_changed_.wait(lock, [&] { return threads_.empty(); });
  lock.unlock();
  last_exited_thread_.join();
}

void ThreadPool::post(std::move_only_function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  task_posted_.notify_one();
  if (tasks_.size() <= idle_count_ || threads_.size() >= get_capacity_locked()) return;
  try {
    start_thread();
  } catch (const std::system_error&) {
    // The pool shrinks, so that the rest of the process can still create threads and allocate memory.
    constexpr std::chrono::seconds reduction_duration{10};
    reduced_capacity_ = std::max<std::size_t>(1, threads_.size() * 3 / 4);
    reduced_until_ = now() + reduction_duration;
    thread_error_handler.load()(
        "cannot create a thread, so tasks wait for the existing ones; raise the limit on tasks or address "
        "space");
  }
}

void ThreadPool::drain() {
  std::unique_lock lock(mutex_);
  state_changed_.wait(lock, [&] { return tasks_.empty() && busy_count_ == 0; });
}

std::size_t ThreadPool::get_capacity() const {
  const std::scoped_lock lock(mutex_);
  return get_capacity_locked();
}

std::size_t ThreadPool::get_capacity_locked() const {
  return now() < reduced_until_ ? reduced_capacity_ : max_threads_;
}

void ThreadPool::start_thread() {
  std::list<std::thread> new_thread(1);
  new_thread.front() = std::thread([this, slot = new_thread.begin()] { run_worker(slot); });
  threads_.splice(threads_.end(), new_thread);
}

void ThreadPool::run_worker(std::list<std::thread>::iterator self) {
  constexpr std::chrono::seconds max_idle_time{20};
  std::unique_lock lock(mutex_);
  while (threads_.size() <= get_capacity_locked()) {
    ++idle_count_;
    task_posted_.wait_for(lock, max_idle_time, [&] { return !tasks_.empty() || is_stopping_; });
    --idle_count_;
    if (tasks_.empty() && (is_stopping_ || threads_.size() > 1)) break;
    if (tasks_.empty()) continue;
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    ++busy_count_;
    lock.unlock();
    call_catching_exceptions(std::ref(task));
    task = nullptr;
    lock.lock();
    if (--busy_count_ == 0) state_changed_.notify_all();
  }
  // A thread cannot join itself, so each joins the one that ended before it.
  auto previous = std::exchange(last_exited_thread_, std::move(*self));
  threads_.erase(self);
  state_changed_.notify_all();
  lock.unlock();
  if (previous.joinable()) previous.join();
}

PeriodicTask::PeriodicTask(std::function<Duration()> task)
    : thread_([this, run = std::move(task)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          Duration delay = std::chrono::seconds(1);
          call_catching_exceptions([&] { delay = run(); });
          std::unique_lock lock(mutex_);
          state_changed_.wait_for(lock, stop, delay, [&] { return is_wake_requested_; });
          is_wake_requested_ = false;
        }
      }) {}

void PeriodicTask::wake() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_wake_requested_, true)) return;
  }
  state_changed_.notify_one();
}

}  // namespace waybill
