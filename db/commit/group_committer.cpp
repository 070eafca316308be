#include "db/commit/group_committer.hpp"

#include <spdlog/spdlog.h>

#include "db/sql/timeouts.hpp"
#include "gateway/base/limits.hpp"

namespace waybill::db {
namespace {

// Beyond these limits a larger batch gains no throughput, and only delays its first request.
constexpr std::size_t max_batch_requests = 1000;
constexpr std::size_t max_batch_bytes = 8 * limits::mib;

std::size_t count_inline_bytes(const WriteRequest& write_request) {
  std::size_t byte_count = 0;
  if (const auto* conversation_write = std::get_if<ConversationWrite>(&write_request)) {
    for (const auto& blob : conversation_write->update.blobs)
      byte_count += blob.get_storage().get_inline_bytes().value_or("").size();
  }
  return byte_count;
}

// A commit that reported failure may still have been applied, so its files are retained too.
void retain_blobs(WriteRequest& write_request) {
  auto* conversation_write = std::get_if<ConversationWrite>(&write_request);
  if (conversation_write == nullptr || !conversation_write->is_written) return;
  for (const auto& blob : conversation_write->update.blobs) blob.get_storage().retain();
}

void complete_request(WriteRequest& write_request, const Status& status) {
  const auto fulfill_promise = [&](auto& request) {
    if (!status) request.result = std::unexpected(status.error());
    request.promise.set_value(std::move(request.result));
  };
  std::visit(fulfill_promise, write_request);
}

}  // namespace

GroupCommitter::GroupCommitter(std::shared_ptr<Connector> connector, const MessagingSettings& messaging)
    : messaging_(messaging), pool_(std::move(connector), 1, timeouts::commit_statement) {}

// A real write, since only that waits for the disk and for a synchronous standby.
Status GroupCommitter::check_commit() {
  DeliveryWrite write_request{.execute_statement = [](Session& session) {
    session.execute("UPDATE installation SET only_row = true WHERE only_row");
    return std::vector<DeliveryUpdate>();
  }};
  auto commit_future = write_request.promise.get_future();
  submit(std::move(write_request));
  if (commit_future.wait_for(timeouts::readiness) != std::future_status::ready) {
    return make_transient_error(Code::unavailable, "the database is not available: a commit took over " +
                                                       format_duration(timeouts::readiness));
  }
  WB_TRY(commit_future.get());
  return {};
}

void GroupCommitter::submit(WriteRequest write_request) {
  {
    const std::scoped_lock lock(queue_mutex_);
    queue_.push_back(std::move(write_request));
  }
  commit_task_.wake();
}

void GroupCommitter::set_notification_callback(std::function<void(const CommitNotification&)> callback) {
  const std::scoped_lock lock(callback_mutex_);
  notification_callback_ = std::move(callback);
}

void GroupCommitter::set_report_callback(std::function<void(const CommitReport&)> callback) {
  const std::scoped_lock lock(callback_mutex_);
  report_callback_ = std::move(callback);
}

Duration GroupCommitter::drain_queue() {
  for (auto batch = pop_batch(); !batch.empty(); batch = pop_batch()) commit(batch);
  return std::chrono::hours(1);
}

std::vector<WriteRequest> GroupCommitter::pop_batch() {
  std::vector<WriteRequest> batch;
  const std::scoped_lock lock(queue_mutex_);
  batch.reserve(std::min(queue_.size(), max_batch_requests));
  for (std::size_t byte_count = 0;
       !queue_.empty() && batch.size() < max_batch_requests && byte_count < max_batch_bytes;
       queue_.pop_front()) {
    byte_count += count_inline_bytes(queue_.front());
    batch.push_back(std::move(queue_.front()));
  }
  return batch;
}

void GroupCommitter::commit(std::span<WriteRequest> batch) {
  const auto start_time = now();
  CommitNotification notification;
  CommitReport report;
  bool is_retry = false;
  const auto status = pool_.run_with_session([&](Session& session) {
    if (std::exchange(is_retry, true)) routing_cache_.clear();
    session.run_transaction([&] {
      CommitBatch commit_batch(session, routing_cache_, messaging_, mac_calculator_.value());
      notification = commit_batch.run(batch);
      report = std::move(commit_batch).build_report();
      for (auto& write_request : batch) retain_blobs(write_request);
      return true;
    });
  });
  if (!status) routing_cache_.clear();
  if (!status && !status.error().retry && batch.size() > 1) {
    // Bisects the batch, so that one invalid request does not fail the others.
    commit(batch.first(batch.size() / 2));
    commit(batch.subspan(batch.size() / 2));
    return;
  }
  log_availability(status);
  if (status) {
    report.duration = now() - start_time;
    call_catching_exceptions([&] {
      const std::scoped_lock lock(callback_mutex_);
      if (notification_callback_) notification_callback_(notification);
      if (report_callback_) report_callback_(report);
    });
  }
  for (auto& write_request : batch) complete_request(write_request, status);
  if (!status && status.error().retry && now() - start_time > timeouts::retry_window)
    fail_queued_requests(status.error());
}

// Requests queued behind a commit that timed out would otherwise wait through a second timeout.
void GroupCommitter::fail_queued_requests(const Error& error) {
  std::unique_lock lock(queue_mutex_);
  auto queued_requests = std::exchange(queue_, {});
  lock.unlock();
  for (auto& write_request : queued_requests) complete_request(write_request, std::unexpected(error));
}

void GroupCommitter::log_availability(const Status& status) {
  const bool is_failing = !status && status.error().retry;
  if (is_failing == std::exchange(is_failing_, is_failing)) return;
  if (is_failing) return spdlog::error("commits fail: {}", status.error().message);
  spdlog::info("commits succeed again");
}

}  // namespace waybill::db
