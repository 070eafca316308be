#include "gateway/cli/commands/batch.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/conversations.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/file.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::cli {
namespace {

class BatchPublisher {
 public:
  BatchPublisher(const Arguments& arguments, const client::Gateway& gateway,
                 std::vector<PendingMessage> messages)
      : arguments_(arguments),
        gateway_(gateway),
        messages_(std::move(messages)),
        accepted_(messages_.size()) {}

  Status run() {
    // Concurrent requests share the gateway's group commits.
    const auto thread_count = WB_TRY(arguments_.get_count("--parallel", 16, 256));
    retry_timeout_ = WB_TRY(arguments_.get_duration("--retry", std::chrono::seconds(10)));
    deadline_ = now() + WB_TRY(arguments_.get_duration("--timeout", limits::max_duration));
    ThreadPool thread_pool(thread_count);
    publish_messages(thread_pool);
    for (std::size_t i = 0; i < messages_.size() && should_wait(); ++i) {
      if (accepted_[i]) thread_pool.post([this, i] { wait_for_outcome(messages_[i].label, *accepted_[i]); });
    }
    thread_pool.drain();
    if (failure_count_ == 0) return {};
    return fail(Code::internal,
                fmt::format("{} of {} did not succeed{}", failure_count_.load(), messages_.size(),
                            has_failed_conversations_ ? "; `waybill audit show ID` tells more" : ""));
  }

 private:
  bool should_wait() const {
    return arguments_.has("--wait") || arguments_.has("--output") || arguments_.has("--timeout");
  }

  void publish_messages(ThreadPool& thread_pool) {
    std::uint64_t total_bytes = 0;
    for (const auto& pending_message : messages_) total_bytes += pending_message.message.payload.size;
    ProgressIndicator progress("Sending", total_bytes);
    for (std::size_t i = 0; i < messages_.size(); ++i) thread_pool.post([&, i] { publish(i, progress); });
    thread_pool.drain();
  }

  void publish(std::size_t index, ProgressIndicator& progress) {
    const auto& [label, input_message, fallback_subject] = messages_[index];
    auto message = client::prepare_for_publish(input_message);
    if (!message) return report_failure(label, message.error());
    if (is_aborted_) return report_failure(label, {Code::unavailable, "not tried, after an earlier failure"});
    auto call_options = client::make_retry_options(retry_timeout_);
    std::int64_t reported_bytes = 0;
    call_options.on_progress = [&](std::uint64_t sent_bytes, auto) {
      progress.add(static_cast<std::int64_t>(sent_bytes) - std::exchange(reported_bytes, sent_bytes));
      return true;
    };
    auto accepted = gateway_.publish(*message, call_options);
    if (!accepted && accepted.error().code == Code::configuration && !fallback_subject.empty()) {
      message->subject = fallback_subject;
      accepted = gateway_.publish(*message, call_options);
    }
    if (!accepted) {
      if (accepted.error().retry) is_aborted_ = true;
      if (accepted.error().code == Code::no_http_response) {
        accepted.error().message += "; it may have been committed, so repeat it with --id " +
                                    quote(message->fields.get(field::transaction));
      }
      return report_failure(label, accepted.error());
    }
    accepted_[index] = *accepted;
    if (!should_wait())
      report_outcome(label, *accepted, accepted->duplicate ? "accepted before" : "accepted", {});
  }

  void wait_for_outcome(const std::string& label, const client::Accepted& accepted) {
    auto conversation = wait_for_conversation_end(gateway_, accepted.conversation, deadline_);
    if (!conversation) {
      conversation.error().message.insert(
          0, "accepted as " + accepted.conversation + ", but its outcome is unknown: ");
      return report_failure(label, conversation.error());
    }
    report_outcome(label, accepted,
                   (has_ended(*conversation) ? "" : "still ") + format_outcome(*conversation), *conversation);
    if (get_string(*conversation, "state") != "completed") {
      has_failed_conversations_ = true;
      ++failure_count_;
    } else if (arguments_.has("--output")) {
      const auto write_status = write_reply(get_object(*conversation, "response"));
      if (!write_status) report_failure(label, write_status.error());
    }
  }

  Status write_reply(const json::object& reply) const {
    if (!reply.contains("payloadUrl")) {
      return fail(Code::not_found, "it was delivered, but the operation has no reply to write");
    }
    const auto path = arguments_.get_string("--output");
    auto file = client::File::duplicate_standard_stream(STDOUT_FILENO);
    if (path != "-") file = WB_TRY(client::File::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
    return copy_with_progress(gateway_.download(get_string(reply, "payloadUrl"), get_integer(reply, "size")),
                              *file, "Receiving");
  }

  void report_outcome(const std::string& label, const client::Accepted& accepted, const std::string& outcome,
                      json::object result_json) const {
    result_json["file"] = escape_unprintable(label);
    result_json["conversation"] = accepted.conversation;
    result_json["transactionID"] = accepted.transaction_id;
    result_json["duplicate"] = accepted.duplicate;
    result_json.erase("events");
    if (print_json_if_requested(arguments_, result_json)) return;
    const auto line =
        escape_unprintable(fmt::format("{}: {} (conversation {}, transactionID {})", label, outcome,
                                       accepted.conversation, accepted.transaction_id));
    // With `--output -`, stdout is reserved for the reply.
    arguments_.get_string("--output") == "-" ? print_notice(line) : print_line(line);
  }

  void report_failure(const std::string& label, const Error& error) {
    ++failure_count_;
    print_json_if_requested(arguments_, {{"file", escape_unprintable(label)},
                                         {"statusCode", static_cast<int>(error.code)},
                                         {"error", escape_unprintable(error.message)}});
    print_error(escape_unprintable(label + ": " + error.message));
  }

  const Arguments& arguments_;
  const client::Gateway& gateway_;
  const std::vector<PendingMessage> messages_;
  std::vector<std::optional<client::Accepted>> accepted_;
  Duration retry_timeout_{};
  Time deadline_;
  std::atomic<std::size_t> failure_count_ = 0;
  std::atomic<bool> is_aborted_ = false;
  std::atomic<bool> has_failed_conversations_ = false;
};

}  // namespace

std::vector<Option> get_batch_options() {
  return {{"--wait", "", "Wait for each outcome; exit 0 only if all completed"},
          {"--timeout", "DURATION", "Wait, but no longer than this; the conversations go on"},
          {"--retry", "DURATION", "Keep trying a gateway that is busy or down"},
          make_json_option()};
}

Status publish_all(const Arguments& arguments, const client::Gateway& gateway,
                   std::vector<PendingMessage> messages) {
  return BatchPublisher(arguments, gateway, std::move(messages)).run();
}

}  // namespace waybill::cli
