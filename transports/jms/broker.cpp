#include "transports/jms/broker.hpp"

#include <algorithm>

#include "gateway/model/field_names.hpp"

namespace waybill::jms {

JmsDestination resolve_destination(const BridgeSettings& settings, const std::string& standard,
                                   Suffix suffix) {
  for (const auto& candidate_standard : {standard, std::string()}) {
    for (const auto& destination : settings.destinations) {
      if (destination.suffix == suffix && destination.standard == candidate_standard) return destination;
    }
  }
  return {"", suffix, (settings.subject_prefix + '.').append(to_string(suffix)), suffix == Suffix::error};
}

std::vector<JmsDestination> list_inbound_queues(const BridgeSettings& settings) {
  std::vector<JmsDestination> queues;
  for (const auto suffix : inbound_suffixes) {
    queues.push_back(resolve_destination(settings, "", suffix));
    std::ranges::copy_if(settings.destinations, std::back_inserter(queues), [&](const auto& destination) {
      return destination.suffix == suffix && !destination.standard.empty();
    });
  }
  return queues;
}

std::string get_correlation_id(const OutboundBusMessage& bus_message) {
  for (const auto* name : {field::correlation, field::closure, field::transaction}) {
    if (auto value = bus_message.fields.get(name); !value.empty()) return value;
  }
  return bus_message.fields.get(field::conversation);
}

bool is_text_message(const BridgeSettings& settings, std::string_view body) {
  if (!settings.use_text_messages) return false;
  // Control characters, such as X12's separators, count as text. Only NUL cannot be sent in a STOMP text
  // body.
  std::string probe(body);
  std::ranges::replace_if(probe, [](char c) { return (c > 0 && c < ' ') || c == '\x7f'; }, ' ');
  return is_printable(probe);
}

std::int64_t compute_expiry_ms(const BridgeSettings& settings) {
  if (settings.time_to_live == Duration()) return 0;
  return (get_wall_time() + settings.time_to_live).time_since_epoch() / Duration(1);
}

std::optional<Time> to_expiry_time(std::int64_t milliseconds) {
  const auto max_milliseconds = (get_wall_time() + limits::max_duration).time_since_epoch() / Duration(1);
  if (milliseconds <= 0 || milliseconds > max_milliseconds) return std::nullopt;
  return Time(Duration(milliseconds));
}

}  // namespace waybill::jms
