// A private process on the client library, steered by a test: `private_process send|listen NAME=VALUE...`.
// It tells what happens in lines on standard output.
#include <algorithm>
#include <barrier>
#include <iostream>
#include <mutex>
#include <sstream>
#include <thread>

#include "gateway/client/client.hpp"

namespace {

using namespace waybill;
using namespace waybill::client;

void tell(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::cout << line << '\n' << std::flush;
}

void tell_status(const std::string& what, const Status& status) {
  tell(what + (status ? " ok" : " failed " + status.error().message));
}

int number(const Fields& options, const char* name, int otherwise) {
  return static_cast<int>(parse_integer(options.get(name)).value_or(otherwise));
}

Status obey(Sender& sender, const std::string& line) {
  std::istringstream words(line);
  std::string verb;
  std::string subject;
  std::string text;
  words >> verb >> subject >> text;
  if (verb == "flush") return sender.flush(std::chrono::seconds(parse_integer(subject).value_or(60)));
  if (verb == "send" || verb == "file") {
    Message message{subject, {}, Stream::of(text)};
    if (verb == "file") message.payload = WB_TRY(file_payload(text));
    for (std::string name, value; words >> name >> value;) message.fields.add(name, value);
    const auto id = WB_TRY(sender.send(message));
    tell("sent " + text + " " + id);
    return {};
  }
  const auto refusals = WB_TRY(sender.refused());
  for (const auto& refusal : refusals) {
    tell("kept " + refusal.message.read().value() + " " + refusal.cause.message);
    if (verb == "retry") WB_TRY(sender.retry(refusal));
    if (verb == "discard") WB_TRY(sender.discard(refusal));
  }
  return {};
}

// Obeys each line of standard input.
Status act_as_sender(const Gateway& gateway, const Fields& given) {
  SenderOptions options{
      .ledger = given.get("ledger"),
      .connections = number(given, "connections", 1),
      .name = given.get("name"),
      .on_refused = [](const Refusal& refusal) { tell("refused " + refusal.message.read().value()); },
      .on_outage = [](const Error& error) { tell("outage " + error.message); }};
  if (!options.name.empty()) {
    options.on_advisory = [](const Advisory& advisory) {
      tell(join({"advisory", std::string(to_string(advisory.kind)), advisory.transaction_id,
                 advisory.fields.get(field::listener)},
                " "));
    };
  }
  const auto sender = WB_TRY(Sender::open(gateway, options));
  tell("ready");
  for (std::string line; std::getline(std::cin, line);) {
    tell_status(line.substr(0, line.find(' ')), obey(*sender, line));
  }
  return {};
}

std::string summary(const Delivery& message) {
  if (message.payload.size < 100) return message.read().value();
  std::uint64_t sum = 0;
  const auto source = message.payload.open();
  for (auto chunk = source->next().value(); !chunk.empty(); chunk = source->next().value()) {
    sum += std::ranges::count(chunk, '\n');
  }
  return std::to_string(sum) + "-lines";
}

// Throws on the first attempt at "throw". With confirm=later, holds all until a line of input says "confirm".
Status act_as_listener(const Gateway& gateway, const Fields& given) {
  const bool holds = given.get("confirm") == "later";
  const ListenerOptions options{
      .subject = given.get("subject"),
      .give_up_backlog = given.get("backlog") == "give-up",
      .weight = number(given, "weight", 1),
      .tasks = number(given, "tasks", 256),
      .dispatchers = number(given, "dispatchers", 1),
      .confirmation = holds ? Confirmation::explicit_only : Confirmation::automatic,
      .on_loss = [](auto lost) { tell("lost " + (lost ? std::to_string(*lost) : "some")); },
      .on_outage = [](const Error& error) { tell("outage " + error.message); }};
  const auto listener = WB_TRY(Listener::open(gateway, options));
  if (given.find("receive")) {
    const auto message = WB_TRY(listener->receive(Duration(number(given, "receive", 0))));
    tell(message ? "got " + summary(*message) : "nothing");
    if (message) message->confirm();
    return listener->close();
  }
  std::mutex mutex;
  std::vector<Delivery> held;
  const std::jthread steering([&] {
    for (std::string line; std::getline(std::cin, line);) {
      const std::scoped_lock lock(mutex);
      for (const auto& message : std::exchange(held, {})) message.confirm();
    }
    listener->stop();
  });
  std::barrier together(number(given, "together", 1));
  tell("ready");
  auto ended = listener->run([&](const Delivery& message) {
    const auto text = summary(message);
    if (text == "throw" && message.attempt == 1) throw std::runtime_error("the handler's own words");
    together.arrive_and_wait();
    const std::scoped_lock lock(mutex);
    if (holds) held.push_back(message);
    tell("got " + text + " " + std::to_string(message.attempt));
  });
  tell_status("stopped", ended);
  return ended;
}

}  // namespace

int main(int argc, char** argv) try {
  Fields options;
  for (int i = 2; i < argc; ++i) {
    const std::string pair = argv[i];
    options.add(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
  }
  const auto gateway = Gateway::at(Connection::from_environment()).value();
  const auto done = (argv[1] == std::string("send") ? act_as_sender : act_as_listener)(gateway, options);
  tell_status("ended", done);
  return done ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
