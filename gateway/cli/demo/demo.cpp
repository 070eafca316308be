#include <fmt/core.h>

#include <cstdlib>
#include <future>

#include "gateway/cli/commands/conversations.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/cli/demo/nats_server.hpp"
#include "gateway/cli/demo/traffic.hpp"
#include "gateway/cli/process.hpp"
#include "gateway/client/listener.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::cli {
namespace {

constexpr const char* order_number = "PO-4500017";
constexpr std::string_view purchase_order = R"(<?xml version="1.0" encoding="UTF-8"?>
<PurchaseOrder number="PO-4500017" currency="EUR">
  <Buyer id="ACME">Acme Manufacturing</Buyer>
  <Seller id="GLOBEX">Globex Components</Seller>
  <ShipTo>Acme Plant 2, Dock 4</ShipTo>
  <Terms incoterm="DAP" paymentDays="30"/>
  <Line number="1" item="BRG-6204-2RS" quantity="400" unit="EA" price="3.85">Ball bearing, 20 mm</Line>
  <Line number="2" item="BLT-SPA-1250" quantity="60" unit="EA" price="11.40">V-belt, 1250 mm</Line>
  <Line number="3" item="OIL-HLP-46" quantity="4" unit="DR" price="612.00">Hydraulic oil, 208 l</Line>
  <Total>4672.00</Total>
</PurchaseOrder>
)";

class TempDirectory : NonCopyable {
 public:
  ~TempDirectory() override {
    std::error_code ignored_error;
    if (!path.empty()) std::filesystem::remove_all(path, ignored_error);
  }

  Status create() {
    auto name = (std::filesystem::temp_directory_path() / "waybill-demo-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) {
      return fail(Code::storage,
                  "cannot create " + quote(name) + ": " + std::generic_category().message(errno));
    }
    path = name;
    // Under root, PostgreSQL runs as another user, who needs permission to traverse this directory.
    std::filesystem::permissions(path,
                                 std::filesystem::perms::group_exec | std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
    return {};
  }

  std::filesystem::path path;
};

Status print_conversation(const DemoGateway& demo_gateway, const std::string& conversation) {
  const auto ended_conversation =
      WB_TRY(wait_for_conversation_end(demo_gateway.gateway, conversation, now() + demo_timeout));
  print_line(fmt::format("\nAs {} recorded it:\n", demo_gateway.as2_id));
  print_timeline(ended_conversation);
  if (get_string(ended_conversation, "state") == "completed") return {};
  return fail(Code::internal, fmt::format("at {} the conversation is {}", demo_gateway.as2_id,
                                          format_outcome(ended_conversation)));
}

Fields make_order_fields(const DemoGateway& seller) {
  return {{field::to, seller.name},
          {field::transaction, order_number},
          {field::file_name, "order.xml"},
          {field::content_type, "application/xml"}};
}

Status exchange_order_on_nats(const DemoGateway& buyer, const DemoGateway& seller,
                              DemoNatsServer& nats_server) {
  const auto consume = [&](const DemoGateway& demo_gateway, Suffix suffix) {
    return nats_server.consume(demo_gateway.settings.prefix + '.' + demo_gateway.settings.installation,
                               demo_gateway.make_subject(suffix));
  };
  const auto subject = buyer.make_subject(Suffix::initiator_request);
  print_line(fmt::format("{} publishes purchase order {} on NATS, at {}, on {}.", buyer.as2_id, order_number,
                         nats_server.get_url(), subject));
  WB_TRY(nats_server.publish({subject, make_order_fields(seller), std::string(purchase_order)}));
  const auto outcome = WB_TRY(consume(buyer, Suffix::initiator_response));
  print_line("Its INITIATOR.RESPONSE came on NATS: " + outcome.headers.get(field::details));
  WB_TRY(print_conversation(buyer, outcome.headers.get(field::conversation)));
  const auto received = WB_TRY(consume(seller, Suffix::responder_request));
  if (received.data != purchase_order)
    return fail(Code::integrity, "what arrived is not the order that was sent");
  print_line(
      fmt::format("\nA durable consumer of {} acknowledged it, on {}.", seller.as2_id, received.subject));
  return print_conversation(seller, received.headers.get(field::conversation));
}

Status exchange_order(const DemoGateway& buyer, const DemoGateway& seller) {
  const client::ListenerOptions listener_options{.subject = seller.make_subject(Suffix::responder_request),
                                                 .name = "orders",
                                                 .description = "The order desk",
                                                 .count = 1};
  const auto listener = WB_TRY(client::Listener::open(seller.gateway, listener_options));
  print_line(fmt::format(
      "{} sends purchase order {} to {}/as2, signed and encrypted, and asks for a signed receipt.",
      buyer.as2_id, order_number, seller.node->get_public_url()));
  const client::Message order{buyer.make_subject(Suffix::initiator_request), make_order_fields(seller),
                              Stream::of(std::string(purchase_order))};
  const auto accepted = WB_TRY(buyer.gateway.publish(order));
  WB_TRY(print_conversation(buyer, accepted.conversation));

  const auto received = WB_TRY(listener->receive(demo_timeout));
  if (!received) return fail(Code::no_reply_in_time, "the order did not reach the seller's listener");
  const auto content = WB_TRY(received->read());
  if (content != purchase_order || received->fields.get(field::from) != buyer.name) {
    return fail(Code::integrity, "what arrived is not the order that was sent");
  }
  received->confirm();
  WB_TRY(listener->close());
  WB_TRY(print_conversation(seller, received->fields.get(field::conversation)));
  print_line(fmt::format("\nThe order arrived intact ({} bytes), and {} holds a signed receipt for it.",
                         content.size(), buyer.as2_id));
  return {};
}

Status print_instructions(const DemoGateway& buyer, const DemoGateway& seller) {
  WB_TRY(buyer.write_file("order.xml", purchase_order));
  const auto program = std::filesystem::read_symlink("/proc/self/exe").string();
  const auto format_export_command = [](const DemoGateway& demo_gateway) {
    return fmt::format("  export WAYBILL_URL={} WAYBILL_TOKEN={}\n", demo_gateway.node->get_private_url(),
                       demo_gateway.settings.admin_token);
  };
  print_line("\nBoth gateways stay up until Ctrl-C, which also removes their data.\n");
  print_table({{"", "PRIVATE API", "PARTNERS"},
               {buyer.as2_id, buyer.node->get_private_url(), buyer.node->get_public_url()},
               {seller.as2_id, seller.node->get_private_url(), seller.node->get_public_url()}});
  print_line("\nThese links sign you in to their consoles:");
  for (const auto* demo_gateway : {&buyer, &seller}) {
    print_line(fmt::format("  {:8}{}/#/?token={}", demo_gateway->as2_id,
                           demo_gateway->node->get_private_url(), demo_gateway->settings.admin_token));
  }
  print_line(fmt::format("\nIn another terminal, be {}:\n{}  {} listen '{}' --name orders", seller.as2_id,
                         format_export_command(seller), program,
                         seller.make_subject(Suffix::responder_request)));
  print_line(fmt::format("\nAnd in a third, {0}:\n{1}  {2} send {3} --to {4} --wait\n  {2} audit list",
                         buyer.as2_id, format_export_command(buyer), program,
                         (buyer.directory / "order.xml").string(), seller.name));
  return check_stdout();
}

Status run_demo(const Arguments& arguments) {
  initialize_process(LogLevel::warning);
  install_stop_signal_handlers();
  TempDirectory temp_directory;
  WB_TRY(temp_directory.create());
  const auto nats_server = arguments.has("--nats") ? std::make_unique<DemoNatsServer>() : nullptr;
  if (nats_server) WB_TRY(nats_server->start(temp_directory.path));
  const auto nats_url = nats_server ? nats_server->get_url() : "";
  print_line("Starting two gateways, ACME and GLOBEX, each with a PostgreSQL of its own.");
  DemoGateway acme{"acme", "ACME"};
  DemoGateway globex{"globex", "GLOBEX"};
  {
    auto globex_startup =
        std::async(std::launch::async, [&] { return globex.start(temp_directory.path, nats_url); });
    WB_TRY(acme.start(temp_directory.path, nats_url));
    WB_TRY(globex_startup.get());
  }
  WB_TRY(acme.configure_partner(globex));
  WB_TRY(globex.configure_partner(acme));
  WB_TRY(nats_server ? exchange_order_on_nats(acme, globex, *nats_server) : exchange_order(acme, globex));
  if (arguments.has("--exit")) return {};
  print_line(
      "\nNow for more to explore: X12, JSON, a rejected invoice, and a partner whose TLS is not trusted.");
  const auto consumers = WB_TRY(generate_sample_traffic(acme, globex));
  WB_TRY(print_instructions(acme, globex));
  wait_for_stop_signal();
  return {};
}

}  // namespace

void add_demo_command(Commands& commands) {
  commands.push_back({"demo",
                      "Watch two gateways exchange a purchase order over AS2",
                      {{"--exit", "", "Stop afterwards, and do not stay up"},
                       {"--nats", "", "Let the private processes use NATS; needs nats-server"}},
                      run_demo});
}

}  // namespace waybill::cli
