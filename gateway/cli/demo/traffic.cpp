#include "gateway/cli/demo/traffic.hpp"

#include <fmt/core.h>

#include "gateway/cli/commands/conversations.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::cli {
namespace {

constexpr const char* x12_standard = "EDI-X12";
constexpr const char* untrusted_partner_name = "initech";
constexpr const char* rejected_invoice_number = "INV-90212";

constexpr const char* x12_order =
    "ST*850*0001~BEG*00*SA*PO-{0}**{1}~N1*ST*Acme Plant 2~PO1*1*400*EA*3.85**VP*BRG-6204-2RS~"
    "PO1*2*60*EA*11.40**VP*BLT-SPA-1250~CTT*2~SE*7*0001~";
constexpr const char* x12_invoice =
    "ST*810*0001~BIG*{1}*INV-{0}**PO-{0}~IT1*1*400*EA*3.85**VP*BRG-6204-2RS~"
    "IT1*2*60*EA*11.40**VP*BLT-SPA-1250~TDS*222400~CTT*2~SE*7*0001~";
constexpr const char* ship_notice =
    R"({{"shipment":"ASN-{0}","order":"PO-{0}","carrier":"road","pallets":[{{"item":"BRG-6204-2RS","quantity":400}},)"
    R"({{"item":"BLT-SPA-1250","quantity":60}}]}})";
constexpr const char* xml_invoice =
    R"(<Invoice number="INV-90212" order="PO-0"><Total>980.00</Total></Invoice>)";
constexpr const char* xml_order =
    R"(<PurchaseOrder number="PO-4500018"><Line item="STP-RED" quantity="1">Stapler</Line></PurchaseOrder>)";

struct DemoDocument {
  std::string to;
  std::string_view standard;
  std::string number;
  std::string file_name;
  std::string content_type;
  std::string content;
};

Result<std::string> publish_document(const DemoGateway& sender, const DemoDocument& document) {
  const client::Message message{sender.make_subject(Suffix::initiator_request, document.standard),
                                {{field::to, document.to},
                                 {field::transaction, document.number},
                                 {field::file_name, document.file_name},
                                 {field::content_type, document.content_type}},
                                Stream::of(document.content)};
  return WB_TRY(sender.gateway.publish(message)).conversation;
}

Status send_and_wait(const DemoGateway& sender, const DemoDocument& document) {
  const auto conversation = WB_TRY(publish_document(sender, document));
  WB_TRY(wait_for_conversation_end(sender.gateway, conversation, now() + demo_timeout));
  return {};
}

Status start_consumer(std::list<DemoConsumer>& consumers, const DemoGateway& demo_gateway,
                      const client::ListenerOptions& options) {
  auto listener = WB_TRY(client::Listener::open(demo_gateway.gateway, options));
  consumers.emplace_back(std::move(listener));
  return {};
}

}  // namespace

DemoConsumer::DemoConsumer(std::unique_ptr<client::Listener> listener)
    : listener_(std::move(listener)), thread_([this] {
        std::ignore = listener_->run([](const client::Delivery& delivery) {
          if (delivery.fields.get(field::transaction) == rejected_invoice_number &&
              delivery.subject.ends_with(to_string(Suffix::responder_request))) {
            delivery.reject("there is no order PO-0");
          }
        });
      }) {}

Result<std::list<DemoConsumer>> generate_sample_traffic(const DemoGateway& buyer, const DemoGateway& seller) {
  std::list<DemoConsumer> consumers;
  const auto get_subject_root = [](const DemoGateway& demo_gateway) {
    return demo_gateway.settings.prefix + '.' + demo_gateway.settings.installation;
  };
  WB_TRY(
      start_consumer(consumers, buyer, {get_subject_root(buyer) + ".>", "erp", "Purchasing and accounts"}));
  WB_TRY(start_consumer(consumers, seller, {get_subject_root(seller) + ".EDI-X12.>", "edi", "The EDI desk"}));
  WB_TRY(start_consumer(consumers, seller,
                        {seller.make_subject(Suffix::initiator_response), "shipping", "The warehouse"}));
  WB_TRY(buyer.configure_partner(seller, untrusted_partner_name));

  const auto default_standard = any_document_standard;
  WB_TRY(send_and_wait(seller, {buyer.name, default_standard, rejected_invoice_number, "invoice.xml",
                                "application/xml", xml_invoice}));
  auto today = format_date(get_wall_time());
  std::erase(today, '-');
  for (int order = 4711; order <= 4714; ++order) {
    const auto make_document_number = [&](const char* kind) { return fmt::format("{}-{}", kind, order); };
    WB_TRY(send_and_wait(buyer, {seller.name, x12_standard, make_document_number("PO"), "order.x12",
                                 "application/edi-x12", fmt::format(x12_order, order, today)}));
    WB_TRY(send_and_wait(seller, {buyer.name, x12_standard, make_document_number("INV"), "invoice.x12",
                                  "application/edi-x12", fmt::format(x12_invoice, order, today)}));
    WB_TRY(send_and_wait(seller, {buyer.name, default_standard, make_document_number("ASN"), "shipment.json",
                                  "application/json", fmt::format(ship_notice, order)}));
  }
  WB_TRY(send_and_wait(buyer, {untrusted_partner_name, default_standard, "PO-4500018", "order.xml",
                               "application/xml", xml_order}));
  return consumers;
}

}  // namespace waybill::cli
