#include "gateway/client/prefetch_buffer.hpp"

#include <atomic>

#include "gateway/client/limits.hpp"

namespace waybill::client {

class Delivery::AckHandle : NonCopyable {
 public:
  AckHandle(std::shared_ptr<PrefetchBuffer> buffer, PrefetchBuffer::Key key)
      : buffer_(std::move(buffer)), key_(std::move(key)) {}
  ~AckHandle() override { settle("the listener let it go without confirming it"); }

  void settle(std::optional<std::string> rejection_reason) {
    if (!is_settled_.exchange(true)) buffer_->settle(key_, std::move(rejection_reason));
  }

 private:
  std::shared_ptr<PrefetchBuffer> buffer_;
  PrefetchBuffer::Key key_;
  std::atomic<bool> is_settled_ = false;
};

void Delivery::confirm() const {
  if (ack_handle_) ack_handle_->settle(std::nullopt);
}

void Delivery::reject(std::string_view reason) const {
  if (ack_handle_)
    ack_handle_->settle(escape_unprintable(reason.substr(0, limits::max_rejection_reason_bytes)));
}

PrefetchBuffer::PrefetchBuffer(const ListenerOptions& options)
    : options_(options), uses_leases_(!options.name.empty()) {}

int PrefetchBuffer::get_capacity_locked() const {
  std::int64_t capacity =
      std::min(options_.tasks - static_cast<int>(messages_.size()), limits::max_pull_messages);
  if (options_.count) capacity = std::min(capacity, *options_.count - popped_count_ - std::ssize(queue_));
  return is_congested_ ? 0 : static_cast<int>(std::max<std::int64_t>(capacity, 0));
}

int PrefetchBuffer::wait_for_capacity() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stop_status_ || is_in_doubt_ || get_capacity_locked() > 0; });
  return stop_status_ || is_in_doubt_ ? 0 : get_capacity_locked();
}

int PrefetchBuffer::get_capacity() const {
  const std::scoped_lock lock(mutex_);
  return get_capacity_locked();
}

void PrefetchBuffer::add(std::vector<PulledMessage> messages) {
  const std::scoped_lock lock(mutex_);
  check_lease_expiry();
  if (is_in_doubt_) return;
  if (queue_.empty()) lease_deadline_ = Clock::now() + limits::heartbeat_timeout;
  for (auto& message : messages) add_message(std::move(message));
  if (buffered_bytes_ >= options_.high_watermark_bytes) is_congested_ = true;
  message_available_.notify_all();
}

void PrefetchBuffer::add_message(PulledMessage pulled) {
  Key key{pulled.message.sequence, pulled.message.id};
  const auto [it, is_new] = messages_.try_emplace(key);
  it->second.token = std::move(pulled.token);
  if (!is_new) return;
  if (late_confirmations_.erase(key) > 0) {
    pending_settlements_.emplace_back(std::move(key), std::nullopt);
    changed_.notify_all();
    return;
  }
  // Larger payloads stay at the gateway until they are read.
  const auto size = pulled.message.payload.size;
  it->second.buffered_bytes = size <= limits::max_inline_blob_bytes ? size : 0;
  buffered_bytes_ += it->second.buffered_bytes;
  queue_.push_back(std::move(pulled.message));
}

void PrefetchBuffer::erase_message(const Key& key) {
  const auto it = messages_.find(key);
  if (it == messages_.end()) return;
  buffered_bytes_ -= it->second.buffered_bytes;
  messages_.erase(it);
  if (buffered_bytes_ <= options_.low_watermark_bytes) is_congested_ = false;
}

void PrefetchBuffer::drop_queued_messages() {
  for (const auto& message : queue_) erase_message({message.sequence, message.id});
  queue_.clear();
  is_in_doubt_ = true;
  changed_.notify_all();
}

// After missed heartbeats, such as when the process was suspended, the queued messages may have been leased
// to other workers.
void PrefetchBuffer::check_lease_expiry() {
  if (uses_leases_ && !queue_.empty() && Clock::now() > lease_deadline_) drop_queued_messages();
}

void PrefetchBuffer::mark_in_doubt() {
  const std::scoped_lock lock(mutex_);
  if (uses_leases_) drop_queued_messages();
}

bool PrefetchBuffer::is_in_doubt() const {
  const std::scoped_lock lock(mutex_);
  return is_in_doubt_;
}

void PrefetchBuffer::clear_in_doubt() {
  const std::scoped_lock lock(mutex_);
  is_in_doubt_ = false;
}

Result<std::optional<Delivery>> PrefetchBuffer::pop(Duration timeout) {
  std::unique_lock lock(mutex_);
  const bool is_ready =
      message_available_.wait_for(lock, std::min<Duration>(timeout, limits::max_duration), [&] {
        check_lease_expiry();
        return stop_status_ || !queue_.empty();
      });
  if (stop_status_) WB_TRY(*stop_status_);
  if (stop_status_ || !is_ready) return std::nullopt;
  auto message = std::move(queue_.front());
  queue_.pop_front();
  message.ack_handle_ =
      std::make_shared<Delivery::AckHandle>(shared_from_this(), Key{message.sequence, message.id});
  if (++popped_count_ == options_.count) {
    stop_status_.emplace();
    message_available_.notify_all();
    changed_.notify_all();
  }
  return message;
}

void PrefetchBuffer::settle(const Key& key, std::optional<std::string> rejection_reason) {
  const std::scoped_lock lock(mutex_);
  if (uses_leases_ && !is_closed_) {
    pending_settlements_.emplace_back(key, std::move(rejection_reason));
  } else {
    erase_message(key);
  }
  changed_.notify_all();
}

std::optional<PrefetchBuffer::SettlementBatch> PrefetchBuffer::wait_for_settlement_batch() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_closed_ || !pending_settlements_.empty(); });
  if (is_closed_) return std::nullopt;
  SettlementBatch batch{.rejection_reason = pending_settlements_.front().second};
  while (!pending_settlements_.empty() && pending_settlements_.front().second == batch.rejection_reason &&
         std::ssize(batch.keys_by_token) < limits::max_pull_messages) {
    const auto& key = pending_settlements_.front().first;
    batch.keys_by_token.emplace(messages_.at(key).token, key);
    pending_settlements_.pop_front();
  }
  is_settling_ = true;
  return batch;
}

void PrefetchBuffer::finish_settlement(const SettlementBatch& batch,
                                       const std::set<std::string>& stale_tokens) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [token, key] : batch.keys_by_token) {
    if (messages_.at(key).token != token) {
      // The message was redelivered meanwhile, so the new delivery token must be settled too.
      pending_settlements_.emplace_back(key, batch.rejection_reason);
      continue;
    }
    erase_message(key);
    if (!batch.rejection_reason && stale_tokens.contains(token)) late_confirmations_.insert(key);
    if (late_confirmations_.size() > limits::max_late_confirmations)
      late_confirmations_.erase(late_confirmations_.begin());
  }
  is_settling_ = false;
  changed_.notify_all();
}

bool PrefetchBuffer::wait_until_settled(Duration timeout) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return pending_settlements_.empty() && !is_settling_; });
}

bool PrefetchBuffer::has_leases() const {
  const std::scoped_lock lock(mutex_);
  return uses_leases_ && !messages_.empty();
}

void PrefetchBuffer::extend_leases(Clock::time_point heartbeat_time) {
  const std::scoped_lock lock(mutex_);
  check_lease_expiry();
  lease_deadline_ = std::max(lease_deadline_, heartbeat_time + limits::heartbeat_timeout);
}

void PrefetchBuffer::stop(Status stop_status) {
  const std::scoped_lock lock(mutex_);
  if (!stop_status_ || *stop_status_) stop_status_ = std::move(stop_status);
  message_available_.notify_all();
  changed_.notify_all();
}

bool PrefetchBuffer::is_stopped() const {
  const std::scoped_lock lock(mutex_);
  return stop_status_.has_value();
}

Status PrefetchBuffer::get_stop_status() const {
  const std::scoped_lock lock(mutex_);
  return stop_status_.value_or(Status());
}

void PrefetchBuffer::sleep_unless_stopped(Duration duration) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, duration, [&] { return stop_status_.has_value(); });
}

void PrefetchBuffer::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace waybill::client
