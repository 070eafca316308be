#include "gateway/config/sections/sections.hpp"

namespace waybill::config {

void read_messaging(Reader& reader, MessagingSettings& messaging) {
  constexpr int max_count = 1'000'000'000;
  if (Duration limit{}; reader.read_duration("time_limit", limit)) messaging.time_limit = limit;
  reader.read_integer("high_watermark", messaging.high_watermark, 1, max_count);
  messaging.low_watermark = messaging.high_watermark * 3 / 4;
  reader.read_integer("low_watermark", messaging.low_watermark, 0, messaging.high_watermark);
  reader.read_integer("max_attempts", messaging.max_attempts, 1, max_count);
  reader.read_section("redelivery", [&](Reader& redelivery_reader) {
    read_backoff(redelivery_reader, messaging.initial_redelivery_delay, messaging.max_redelivery_delay);
  });
  reader.read_duration("reliable_buffer", messaging.reliable_buffer_duration);
}

// If only one of `first` and `max` is given, the default of the other is adjusted to it.
void read_backoff(Reader& reader, Duration& initial_delay, Duration& max_delay) {
  reader.read_duration("first", initial_delay);
  max_delay = std::max(max_delay, initial_delay);
  reader.read_duration("max", max_delay);
  if (initial_delay > max_delay && reader.has_key("first")) {
    reader.report_error("first", "this is longer than `max`", "shorten it, or raise `max`");
  }
  initial_delay = std::min(initial_delay, max_delay);
}

}  // namespace waybill::config
