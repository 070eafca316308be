#include <algorithm>

#include "gateway/cli/commands/batch.hpp"
#include "gateway/cli/commands/documents.hpp"
#include "gateway/cli/commands/format_options.hpp"
#include "gateway/engine/edi/standard.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::cli {
namespace {

Result<Fields> parse_field_options(const Arguments& arguments) {
  Fields fields;
  for (const auto& pair : arguments.get_all("--field")) {
    const auto equals_index = pair.find('=');
    if (equals_index == std::string::npos) {
      return fail(Code::bad_request, "--field needs NAME=VALUE, not " + quote(pair));
    }
    fields.add(pair.substr(0, equals_index), pair.substr(equals_index + 1));
  }
  for (const auto& [option, name] : Fields{{"--to", field::to},
                                           {"--from", field::from},
                                           {"--operation", field::operation},
                                           {"--transaction-id", field::transaction},
                                           {"--file-name", field::file_name},
                                           {"--content-type", field::content_type},
                                           {"--time-limit", field::time_limit}}) {
    if (!arguments.has(option)) continue;
    // An empty value usually comes from an unset shell variable; an empty --id would silently disable
    // deduplication.
    if (arguments.get_string(option).empty()) return fail(Code::bad_request, option + " is empty");
    fields.add(name, arguments.get_string(option));
  }
  return field::normalise(fields);
}

// Without --retry, an unreachable gateway fails immediately.
Result<Installation> fetch_installation(const Arguments& arguments, const client::Gateway& gateway) {
  const auto retry_timeout = WB_TRY(arguments.get_duration("--retry", {}));
  return gateway.installation(client::make_retry_options(retry_timeout));
}

Result<std::vector<PendingMessage>> read_pending_messages(const Arguments& arguments) {
  const auto paths = arguments.has("FILE") ? arguments.get_all("FILE") : std::vector<std::string>{"-"};
  if (std::ranges::count(paths, "-") > 1)
    return fail(Code::bad_request, "standard input can be sent only once");
  std::vector<client::Message> documents;
  for (const auto& path : paths) {
    auto document = WB_TRY(read_document(path));
    documents.push_back(std::move(document));
  }
  std::vector<PendingMessage> pending_messages;
  if (arguments.has("--together") && paths.size() > 1) {
    auto multipart_message = WB_TRY(make_multipart_message(documents));
    pending_messages.push_back({join(paths, " + "), std::move(multipart_message)});
    return pending_messages;
  }
  for (std::size_t i = 0; i < paths.size(); ++i)
    pending_messages.push_back({paths[i], std::move(documents[i])});
  return pending_messages;
}

Status send_files(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto fields = WB_TRY(parse_field_options(arguments));
  WB_TRY(arguments.check_mutually_exclusive({"--together", "--content-type"}));
  auto pending_messages = WB_TRY(read_pending_messages(arguments));
  if (pending_messages.size() > 1 && (fields.find(field::transaction) || arguments.has("--output"))) {
    return fail(Code::bad_request, "--id and --output are for one message: send one file, or add --together");
  }
  const auto installation = WB_TRY(fetch_installation(arguments, gateway));
  for (auto& [label, message, fallback_subject] : pending_messages) {
    message.fields.set_all(fields);
    auto standard = arguments.get_string("--standard");
    if (!arguments.has("--standard")) {
      standard = WB_TRY(engine::detect_standard(message.fields, message.payload));
      if (standard != any_document_standard)
        fallback_subject = installation.subject(any_document_standard, Suffix::initiator_request);
    }
    message.subject = installation.subject(standard, Suffix::initiator_request);
  }
  return publish_all(arguments, gateway, std::move(pending_messages));
}

Status publish_message(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto fields = WB_TRY(parse_field_options(arguments));
  const auto format = WB_TRY(parse_format_settings(arguments));
  auto message = WB_TRY(read_document(arguments.get_string("FILE", "-")));
  message = WB_TRY(client::decode(message, format));
  message.subject = arguments.get_string("SUBJECT");
  message.fields = WB_TRY(field::normalise(message.fields));
  message.fields.set_all(fields);
  message = WB_TRY(client::prepare_for_publish(message));
  WB_TRY(fetch_installation(arguments, gateway));
  return publish_all(arguments, gateway, {{message.subject, message}});
}

std::vector<Option> append_message_options(std::vector<Option> options) {
  const std::vector<Option> field_options{
      {"--id,--transaction-id", "ID", "The idempotency key: a repeat under it sends nothing new"},
      {.names = "-f,--field",
       .value_name = "NAME=VALUE",
       .help = "Any other field; may be repeated",
       .is_repeatable = true},
      {"--file-name", "NAME", "In place of the file's own"},
      {"--content-type", "TYPE", "In place of the one that the extension suggests"},
      {"--time-limit", "DURATION", "When the gateway is to stop trying"}};
  for (const auto& extra_options : {field_options, get_batch_options()})
    options.insert(options.end(), extra_options.begin(), extra_options.end());
  return options;
}

}  // namespace

void add_publishing_commands(Commands& commands) {
  commands.push_back(
      {"send", "Send documents to a partner",
       append_message_options(
           {{.names = "FILE", .help = "None, or -, is standard input", .is_repeatable = true},
            {.names = "--to", .value_name = "PARTNER", .help = "The partner", .required = true},
            {"--from", "HOST", "Which of our hosts, where there are several"},
            {"--operation", "ID", "BC/1.0/Notify by default"},
            {"--standard", "NAME",
             "By default EDI-X12 or EDI-EDIFACT if content and agreement fit, else EZComm"},
            {"--together", "", "Send the files as attachments of one message"},
            {"-o,--output", "FILE", "Wait, and write the reply here; - is standard output"},
            {"--parallel", "N", "Files on their way at once; 16 by default"}}),
       send_files});
  commands.push_back({"publish", "Publish a certified message",
                      append_format_options(
                          append_message_options({{.names = "SUBJECT",
                                                   .help = "Or an address, such as 'tibrv://ORDERS.$region$'",
                                                   .required = true},
                                                  {"FILE", "", "None, or -, is standard input"}})),
                      publish_message});
}

}  // namespace waybill::cli
