#include "gateway/cli/json_log.hpp"

#include <spdlog/formatter.h>
#include <spdlog/spdlog.h>

#include "gateway/client/json.hpp"

namespace waybill::cli {
namespace {

class JsonFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const auto level = spdlog::level::to_string_view(entry.level);
    boost::json::object line{{"time", format_time(std::chrono::floor<Time::duration>(entry.time))},
                             {"level", std::string_view(level.data(), level.size())}};
    const auto text = escape_unprintable({entry.payload.data(), entry.payload.size()});
    std::string_view remaining = text;
    while (true) {
      const auto token = remaining.substr(0, remaining.find(' '));
      const auto name = token.substr(0, token.find('='));
      if (name == token || !is_valid_name(name) || line.contains(name)) break;
      line[name] = token.substr(name.size() + 1);
      remaining = trim(remaining.substr(token.size()));
    }
    line["message"] = remaining;
    out.append(client::serialize_json(line) + '\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override { return std::make_unique<JsonFormatter>(); }
};

}  // namespace

void enable_json_logging() { spdlog::set_formatter(std::make_unique<JsonFormatter>()); }

}  // namespace waybill::cli
