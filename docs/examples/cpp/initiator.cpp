// Asks a partner for a quote, and prints the reply: initiator PARTNER TEXT
#include <iostream>
#include <waybill/client.hpp>

using namespace waybill;

Status ask_for_quote(const std::string& partner, const std::string& text) {
  const auto gateway = WB_TRY(client::Gateway::at(client::Connection::from_environment()));
  const auto installation = WB_TRY(gateway.installation());

  const client::ListenerOptions options{.subject = installation.subject("EZComm", Suffix::initiator_response),
                                        .name = "buyer"};
  const auto outcomes = WB_TRY(client::Listener::open(gateway, options));

  const client::Message request{installation.subject("EZComm", Suffix::initiator_request),
                                {{field::to, partner}, {field::operation, "Orders/1.0/Quote"}},
                                Stream::of(text)};
  const auto sender = WB_TRY(client::Sender::open(gateway));
  const auto transaction = WB_TRY(sender->send(request));
  WB_TRY(sender->flush(std::chrono::minutes(1)));

  while (const auto outcome = WB_TRY(outcomes->receive(std::chrono::minutes(1)))) {
    const auto reply = WB_TRY(outcome->read());
    outcome->confirm();
    if (outcome->fields.get(field::transaction) != transaction) continue;
    if (outcome->fields.get(field::status_code) != "200") {
      return fail(Code::no_http_response, outcome->fields.get(field::status_message));
    }
    std::cout << reply << '\n';
    return outcomes->close();
  }
  return fail(Code::no_reply_in_time, "no outcome yet");
}

int main(int argc, char** argv) {
  const auto done =
      argc == 3 ? ask_for_quote(argv[1], argv[2]) : fail(Code::bad_request, "give PARTNER TEXT");
  if (!done) std::cerr << done.error().message << '\n';
  return done ? 0 : 1;
}
