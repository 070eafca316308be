#include "gateway/interfaces/listeners.hpp"

#include <utility>

namespace waybill {

std::optional<DeliveryId> DeliveryId::parse(std::string_view text) {
  const auto parts = split(text, '-');
  if (parts.size() != 3) return std::nullopt;
  const auto listener = parse_integer(parts[0]);
  const auto sequence = parse_integer(parts[1]);
  const auto attempt = parse_integer(parts[2]);
  if (!listener || !sequence || !attempt || !std::in_range<int>(*attempt)) return std::nullopt;
  return DeliveryId{*listener, *sequence, static_cast<int>(*attempt)};
}

std::string DeliveryId::to_string() const {
  return std::to_string(listener) + '-' + std::to_string(sequence) + '-' + std::to_string(attempt);
}

}  // namespace waybill
