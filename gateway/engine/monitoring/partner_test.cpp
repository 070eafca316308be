#include "gateway/engine/monitoring/partner_test.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/file_transfer/files.hpp"
#include "gateway/engine/monitoring/connection_diagnostics.hpp"
#include "gateway/engine/monitoring/null_sink.hpp"
#include "gateway/model/endpoint_security.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

// Short, because a user is waiting for the result.
constexpr Duration probe_timeout = 10s;
constexpr Duration test_document_timeout = 30s;

void append_steps(TestSteps& steps, TestSteps new_steps) {
  std::ranges::move(new_steps, std::back_inserter(steps));
}

bool has_failed_step(const TestSteps& steps) {
  return std::ranges::find(steps, StepResult::failed, &TestStep::result) != steps.end();
}

Result<int> fetch_get_status(HttpClient& http, Endpoint endpoint) {
  endpoint.timeout = std::min(endpoint.timeout, probe_timeout);
  NullSink response_sink;
  const HttpClientRequest request{
      .method = "GET",
      .endpoint = std::move(endpoint),
      .on_progress = [deadline = now() + 2 * probe_timeout](auto, auto) { return now() < deadline; }};
  const auto response = http.send_request(request, response_sink);
  if (response) return response->status;
  if (response.error().code != Code::cancelled) return std::unexpected(response.error());
  return fail(Code::no_http_response, "connecting to the server: there is no answer in time");
}

TestSteps probe_http(HttpClient& http, const Endpoint& endpoint) {
  if (const auto encryption_status = check_credentials_encrypted(endpoint); !encryption_status)
    return {{"", "TLS", StepResult::failed, encryption_status.error().message,
             "use an https:// URL, or set `tls: off`"}};
  const auto status = fetch_get_status(http, endpoint);
  auto steps = diagnose_connection(endpoint, to_lowercase(endpoint.url).starts_with("https:"),
                                   status ? Status() : std::unexpected(status.error()));
  if (!status) return steps;
  // The login step is derived from the HTTP status instead.
  steps.pop_back();
  std::optional<int> anonymous_status;
  if (endpoint.credentials || !endpoint.bearer_token.empty() || endpoint.headers.find("Authorization")) {
    auto anonymous_endpoint = endpoint;
    anonymous_endpoint.credentials.reset();
    anonymous_endpoint.bearer_token.clear();
    anonymous_endpoint.headers.erase("Authorization");
    anonymous_status = fetch_get_status(http, anonymous_endpoint).value_or(0);
  }
  append_steps(steps, diagnose_http_status(endpoint, *status, anonymous_status));
  return steps;
}

// `open_method` is the RemoteClientFactory method that opens a directory, a mailbox or a relay.
template <typename OpenMethod, typename TransportSettings>
TestSteps probe_server(RemoteClientFactory& client_factory, OpenMethod open_method, Endpoint endpoint,
                       const TransportSettings& settings) {
  endpoint.timeout = std::min(endpoint.timeout, probe_timeout);
  const auto server = (client_factory.*open_method)(
      endpoint, settings, [deadline = now() + 2 * probe_timeout] { return now() > deadline; });
  return diagnose_connection(endpoint, !settings.allow_cleartext,
                             server ? (*server)->check_connection() : std::unexpected(server.error()));
}

// Lists the directory as a poll does.
TestSteps probe_polled_directory(RemoteClientFactory& client_factory,
                                 const ReceiveSettings& receive_settings) {
  auto endpoint = receive_settings.endpoint;
  endpoint.timeout = std::min(endpoint.timeout, probe_timeout);
  const auto& settings = *receive_settings.file_transfer;
  const auto remote_directory = client_factory.open_directory(
      endpoint, settings, [deadline = now() + 2 * probe_timeout] { return now() > deadline; });
  const auto files =
      remote_directory ? (*remote_directory)->list_files("") : std::unexpected(remote_directory.error());
  auto steps = diagnose_connection(endpoint, !settings.allow_cleartext,
                                   files ? Status() : std::unexpected(files.error()));
  if (!files || files->empty()) return steps;
  const auto is_match = [&](const ListedFile& file) { return matches_pattern(file.name, settings); };
  const auto match_count = std::ranges::count_if(*files, is_match);
  const auto& example = match_count > 0 ? *std::ranges::find_if(*files, is_match) : files->front();
  steps.push_back({"", "listing", match_count > 0 ? StepResult::passed : StepResult::warning,
                   fmt::format("the pattern matches {} of {} files, such as {}", match_count, files->size(),
                               quote(example.name)),
                   match_count > 0 ? "" : "check pattern"});
  return steps;
}

// Waits until the conversation has ended or its first attempt has failed.
Result<Conversation> await_first_attempt(Engine& engine, Id id) {
  const auto promise = std::make_shared<std::promise<Result<Conversation>>>();
  auto outcome = promise->get_future();
  engine.conversation_watcher.add(
      id, {[](const Conversation& conversation) {
             return conversation.has_ended() || conversation.request->last_failure;
           },
           now() + test_document_timeout,
           [promise](const Result<Conversation>& found) { promise->set_value(found); }});
  return outcome.get();
}

Result<TestStep> send_test_document(Engine& engine, const ResolvedAgreement& route) {
  if (route.agreement.standard != any_document_standard)
    return TestStep{"", "document", StepResult::unchecked, "a test document is not EDI, so none is sent"};
  const auto text = fmt::format("This is a test of the connection from {} to {}. It needs no action.\r\n",
                                route.host.name, route.partner.name);
  ViewSource body(text);
  const Fields fields{{field::from, route.host.name},
                      {field::to, route.partner.name},
                      {field::transaction, "waybill-test-" + Id::make().text()},
                      {field::file_name, "waybill-test.txt"},
                      {field::content_type, "text/plain"},
                      {field::time_limit, format_duration(2 * test_document_timeout)}};
  const auto subject =
      engine.context.policy.installation.subject(any_document_standard, Suffix::initiator_request);
  const auto publish_result = engine.publisher.publish(subject, fields, body);
  if (!publish_result && !publish_result.error().retry) {
    return TestStep{"", "document", StepResult::failed, publish_result.error().message,
                    "test with a document of your own: `waybill send FILE --to PARTNER --wait`"};
  }
  const auto id = WB_TRY(publish_result).conversation;
  const auto conversation = WB_TRY(await_first_attempt(engine, id));
  const auto append_conversation_id = [&](const std::string& detail) {
    return fmt::format("{} (conversation {})", detail, id.text());
  };
  if (conversation.state == State::completed)
    return TestStep{"", "document", StepResult::passed,
                    append_conversation_id(conversation.outcome->message)};
  if (conversation.state == State::awaiting_mdn) {
    return TestStep{
        "", "document", StepResult::warning,
        append_conversation_id("it was taken, but its receipt has not come yet"),
        "check that the partner can send receipts to us; over AS2, to " + engine.context.public_url + "/as2"};
  }
  if (!conversation.has_ended()) std::ignore = engine.publisher.cancel(id);
  const auto failure = conversation.outcome.or_else([&] { return conversation.request->last_failure; });
  if (failure)
    return TestStep{"", "document", StepResult::failed, append_conversation_id(failure->message),
                    suggest_fix(*failure)};
  return TestStep{"", "document", StepResult::failed, append_conversation_id("it was not sent in time"),
                  "see whether the partner is paused, is outside its schedule, or has a long queue"};
}

bool uses_smime(Transport transport) { return transport == Transport::as2 || transport == Transport::email; }

Result<TestSteps> test_sending(Engine& engine, RemoteClientFactory& client_factory,
                               const ResolvedAgreement& route, bool should_send) {
  const auto& send_settings = *route.agreement.send;
  auto steps = send_settings.file_transfer
                   ? probe_server(client_factory, &RemoteClientFactory::open_directory,
                                  send_settings.endpoint, *send_settings.file_transfer)
               : send_settings.mail ? probe_server(client_factory, &RemoteClientFactory::open_relay,
                                                   send_settings.endpoint, *send_settings.mail)
                                    : probe_http(engine.context.http, send_settings.endpoint);
  if (uses_smime(send_settings.transport)) {
    const bool requires_signed_mdn =
        send_settings.mdn_mode != MdnMode::none && send_settings.request_signed_mdn;
    append_steps(steps,
                 diagnose_certificates(route, send_settings.smime.sign.has_value(),
                                       send_settings.smime.encrypt || requires_signed_mdn, get_wall_time()));
  }
  if (!should_send || has_failed_step(steps)) return steps;
  auto document = WB_TRY(send_test_document(engine, route));
  steps.push_back(std::move(document));
  return steps;
}

TestSteps test_receiving(Engine& engine, RemoteClientFactory& client_factory, const ResolvedAgreement& route,
                         const ReceiveSettings& receive_settings) {
  const auto address =
      engine.context.public_url + (receive_settings.transport == Transport::as2 ? "/as2" : "/EZComm");
  TestSteps steps{{"", "address", StepResult::unchecked, "only the partner can try " + address}};
  if (receive_settings.file_transfer) steps = probe_polled_directory(client_factory, receive_settings);
  if (receive_settings.mail)
    steps = probe_server(client_factory, &RemoteClientFactory::open_mailbox, receive_settings.endpoint,
                         *receive_settings.mail);
  if (uses_smime(receive_settings.transport))
    append_steps(steps, diagnose_certificates(route, receive_settings.required_security.encryption,
                                              receive_settings.required_security.signature, get_wall_time()));
  return steps;
}

}  // namespace

Result<std::vector<TestStep>> test_partner(Engine& engine, RemoteClientFactory& client_factory,
                                           const std::string& name, bool should_send) {
  const auto trading_index = engine.context.get_trading_index();
  const auto partner = trading_index->get_config().partners.find(name);
  if (partner == trading_index->get_config().partners.end())
    return fail(Code::not_found,
                "there is no partner " + quote(name) + "; add it to trading.yaml, and apply that");
  TestSteps all_steps;
  for (const auto& route : trading_index->list_agreements(partner->second)) {
    const auto add_steps = [&](std::string_view direction, Transport transport, TestSteps steps) {
      for (auto& step : steps) {
        step.subject = fmt::format("{}, {}: {} by {}", route.host.name, route.agreement.standard, direction,
                                   to_string(transport));
        all_steps.push_back(std::move(step));
        if (all_steps.back().result == StepResult::failed) break;
      }
    };
    if (route.agreement.send) {
      auto steps = WB_TRY(test_sending(engine, client_factory, route, should_send));
      add_steps("sending", route.agreement.send->transport, std::move(steps));
    }
    for (const auto& receive_settings : route.agreement.receive)
      add_steps("receiving", receive_settings.transport,
                test_receiving(engine, client_factory, route, receive_settings));
  }
  if (all_steps.empty()) {
    all_steps.push_back({name, "agreement", StepResult::failed, "no agreement lets it send or receive",
                         "add one with send or receive to trading.yaml, and apply that"});
  }
  return all_steps;
}

}  // namespace waybill::engine
