#include "gateway/config/sections/sections.hpp"
#include "gateway/model/subject.hpp"

namespace waybill::config {

void read_listeners(Reader& reader, TradingConfig& trading) {
  reader.read_named_sections(
      "listeners", validate_name, [&](const std::string& name, Reader& listener_reader) {
        auto& listener = trading.listeners.emplace_back(ListenerSpec{.name = name});
        listener_reader.require_key("subject", "give one such as \"AX.BC.*.*.RESPONDER.>\"");
        listener_reader.read_string("subject", listener.subject,
                                    [](std::string_view subject) -> Result<std::string> {
                                      WB_TRY(check_pattern(subject));
                                      return std::string(subject);
                                    });
        listener_reader.read_string("description", listener.description);
        listener_reader.read_enum("kind", listener.kind, make_choice_validator({"certified", "tap"}));
      });
}

}  // namespace waybill::config
