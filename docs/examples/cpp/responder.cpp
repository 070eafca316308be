// Answers partners' requests for quotes, until it is ended.
#include <iostream>
#include <waybill/client.hpp>

using namespace waybill;

Status answer(const client::Gateway& gateway, const std::string& subject, const client::Delivery& request) {
  if (request.fields.get(field::operation_type) == "notify") return {};
  const auto text = WB_TRY(request.read());
  const client::Message reply{subject,
                              {{field::closure, request.fields.get(field::closure)}},
                              Stream::of("Quote for " + text + ": 3.85 EUR")};
  const auto accepted = gateway.publish(reply);
  // Only a failure that may pass is worth a redelivery; an answer that is too late stays so.
  if (!accepted && accepted.error().retry) return std::unexpected(accepted.error());
  return {};
}

Status serve_quotes() {
  const auto gateway = WB_TRY(client::Gateway::at(client::Connection::from_environment()));
  const auto installation = WB_TRY(gateway.installation());
  const client::ListenerOptions options{.subject = installation.subject("EZComm", Suffix::responder_request),
                                        .name = "sales",
                                        .dispatchers = 4};
  const auto requests = WB_TRY(client::Listener::open(gateway, options));
  return requests->run([&](const client::Delivery& request) {
    const auto answered =
        answer(gateway, installation.subject("EZComm", Suffix::responder_response), request);
    if (!answered) request.reject(answered.error().message);
  });
}

int main() {
  const auto done = serve_quotes();
  if (!done) std::cerr << done.error().message << '\n';
  return done ? 0 : 1;
}
