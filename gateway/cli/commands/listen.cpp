#include <fmt/core.h>

#include <mutex>

#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/documents.hpp"
#include "gateway/cli/commands/exec_handler.hpp"
#include "gateway/cli/commands/format_options.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/cli/commands/printer.hpp"
#include "gateway/cli/process.hpp"
#include "gateway/client/address.hpp"

namespace waybill::cli {
namespace {

void report_loss(std::optional<std::int64_t> lost_count) {
  print_error(lost_count ? fmt::format("{} messages were lost", *lost_count) : "messages may have been lost");
}

Result<client::ListenerOptions> parse_listener_options(const Arguments& arguments) {
  WB_TRY(arguments.check_mutually_exclusive({"--exec", "--output"}));
  WB_TRY(arguments.check_mutually_exclusive({"--exec", "--json"}));
  WB_TRY(arguments.check_mutually_exclusive({"--format", "--json"}));
  client::ListenerOptions options{
      .subject = arguments.get_string("SUBJECT"),
      .name = arguments.get_string("--name"),
      .description = arguments.get_string("--description"),
      .tap = arguments.has("--tap"),
      .give_up_backlog = arguments.has("--give-up-backlog"),
      .worker = arguments.get_string("--worker"),
      .confirmation = client::Confirmation::explicit_only,
      .on_loss = report_loss,
      .on_outage = [](const Error& error) { print_error(error.message + "; trying again"); }};
  options.weight = WB_TRY(arguments.get_count("--weight", options.weight));
  options.dispatchers = WB_TRY(arguments.get_count("--parallel", 1, 256));
  // An --exec command may be slow, and prefetched messages are unavailable to other workers, so prefetch is
  // limited.
  options.tasks =
      WB_TRY(arguments.get_count("--tasks", arguments.has("--exec") ? options.dispatchers : options.tasks));
  if (arguments.has("--count")) options.count = WB_TRY(arguments.get_count("--count", 1));
  return options;
}

// Prints, saves or executes each message according to the options, and confirms it only after that succeeds.
class MessageHandler {
 public:
  MessageHandler(const Arguments& arguments, formats::Settings format, client::Listener& listener)
      : arguments_(arguments), format_(std::move(format)), listener_(listener) {}

  void handle_message(const client::Delivery& message) {
    const auto status = process_message(message);
    if (status) return message.confirm();
    message.reject(status.error().message);
    print_error(fmt::format("rejected #{}: {}", message.sequence, status.error().message));
    ++rejected_count_;
    // A full disk or a closed pipe is not caused by the message; continuing would park every message.
    if (status.error().code == Code::storage && !status.error().retry) stop_on_output_error();
  }

  Status get_final_status() const {
    if (has_output_error_) return fail(Code::storage, "stopped, since a message could not be written out");
    if (rejected_count_ == 0 || !arguments_.has("--count")) return {};
    return fail(Code::invalid_document, fmt::format("{} rejected", rejected_count_.load()));
  }

 private:
  Status process_message(const client::Delivery& message) {
    const auto encoded_message = WB_TRY(client::encode(message, format_));
    if (arguments_.has("--exec"))
      return run_shell_command(arguments_.get_string("--exec"), message, encoded_message.payload);
    std::string saved_path;
    if (arguments_.has("--output")) {
      saved_path = WB_TRY(save_document(arguments_.get_string("--output"), encoded_message, message.sequence))
                       .string();
    }
    const std::scoped_lock lock(print_mutex_);
    auto print_status = print_message(message, encoded_message, saved_path);
    // The output may be partial, and the next message must not be read as its continuation.
    if (!print_status) stop_on_output_error();
    return print_status;
  }

  void stop_on_output_error() {
    has_output_error_ = true;
    listener_.stop();
  }

  Status print_message(const client::Delivery& message, const client::Message& encoded_message,
                       const std::string& saved_path) {
    if (arguments_.has("--json")) return print_message_json(message, saved_path);
    if (!saved_path.empty()) {
      print_line(escape_unprintable(saved_path));
      return {};
    }
    if (!arguments_.has("--format")) print_line(format_message_header(message));
    WB_TRY(check_stdout());
    return print_payload(encoded_message.payload,
                         !arguments_.has("--format") || format_.format != formats::Format::raw);
  }

  const Arguments& arguments_;
  const formats::Settings format_;
  client::Listener& listener_;
  std::mutex print_mutex_;
  std::atomic<std::int64_t> rejected_count_ = 0;
  std::atomic<bool> has_output_error_ = false;
};

Status create_output_directory(const std::filesystem::path& output_directory) {
  std::error_code error;
  std::filesystem::create_directories(output_directory, error);
  if (!error) return {};
  return fail(Code::storage,
              "cannot use the directory " + quote(output_directory.string()) + ": " + error.message());
}

Status run_listen(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto options = WB_TRY(parse_listener_options(arguments));
  const auto timeout = WB_TRY(arguments.get_duration("--timeout", limits::max_duration));
  auto format = WB_TRY(parse_format_settings(arguments));
  format.listening_subject = WB_TRY(client::Address::parse(options.subject)).subject;
  if (arguments.has("--output")) WB_TRY(create_output_directory(arguments.get_string("--output")));
  const auto retry_timeout = WB_TRY(arguments.get_duration("--retry", {}));
  WB_TRY(gateway.installation(client::make_retry_options(retry_timeout)));

  install_stop_signal_handlers();
  const auto listener = WB_TRY(client::Listener::open(gateway, options));
  print_notice("Listening to " + format.listening_subject);
  const StopSignalCallback on_signal([&] { listener->stop(); });
  const PeriodicTask timer([&, armed = false]() mutable {
    if (std::exchange(armed, true)) listener->stop();
    return std::max(timeout, Duration(1));
  });
  MessageHandler handler(arguments, std::move(format), *listener);
  std::atomic<std::int64_t> handled_count = 0;
  WB_TRY(listener->run([&](const client::Delivery& message) {
    handler.handle_message(message);
    ++handled_count;
  }));
  WB_TRY(handler.get_final_status());
  if (handled_count >= options.count.value_or(0)) return {};
  return fail(Code::no_reply_in_time,
              fmt::format("stopped after {} of {} messages", handled_count.load(), *options.count));
}

}  // namespace

void add_listen_command(Commands& commands) {
  commands.push_back(
      {"listen", "Receive messages: print them, save them, or run a program for each",
       append_format_options(
           {{.names = "SUBJECT",
             .help = "May hold * and >; or tibrv://SUBJECT?cmname=NAME",
             .required = true},
            {"--name", "NAME", "Be a certified listener, whose messages wait while it is away"},
            {"--description", "TEXT", "What that listener is for"},
            {"--tap", "", "Only observe"},
            {"--give-up-backlog", "", "Skip what gathered while it was away"},
            {"-n,--count", "N", "Stop after so many messages"},
            {"--timeout", "DURATION", "Stop after this time"},
            {"-o,--output", "DIR", "Save each payload in this directory"},
            {"--exec", "COMMAND", "Run this for each, with the payload on its input; exit 0 confirms"},
            {"--parallel", "N", "Messages handled at once; 1 by default, which keeps their order"},
            {"--worker", "NAME", "This worker, among those that share the name"},
            {"--weight", "N", "The worker with room and the highest weight is served"},
            {"--tasks", "N", "The most messages held unconfirmed"},
            {"--retry", "DURATION", "At the start, wait for a gateway that is down"},
            make_json_option()}),
       run_listen});
}

}  // namespace waybill::cli
