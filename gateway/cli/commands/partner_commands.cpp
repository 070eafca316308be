#include <fmt/core.h>

#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"

namespace waybill::cli {
namespace {

void print_test_steps(const json::object& response) {
  std::string subject;
  for (const json::object& step : get_objects(response, "steps")) {
    if (subject != get_string(step, "subject")) print_line(subject = get_string(step, "subject"));
    print_line(fmt::format("  {:<10} {:<13} {}", get_string(step, "result"), get_string(step, "step"),
                           get_string(step, "detail")));
    if (step.contains("fix")) print_line(fmt::format("  {:<24} Fix: {}.", "", get_string(step, "fix")));
  }
}

Status run_partner_test(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const bool should_send = arguments.has("--send");
  const client::Call call{
      .method = "POST",
      .path = "/v1/partners/" + client::percent_encode(arguments.get_string("NAME")) + "/test",
      .query = {{"send", should_send ? "true" : "false"}}};
  const auto response = WB_TRY(call_api(gateway, call, {.idle_timeout = std::chrono::minutes(10)}));
  const bool is_text_output = !print_json_if_requested(arguments, response);
  if (is_text_output) print_test_steps(response);
  for (const json::object& step : get_objects(response, "steps")) {
    if (get_string(step, "result") == "failed")
      return fail(Code::configuration, fmt::format("the test failed at {}; {}", get_string(step, "step"),
                                                   get_string(step, "fix")));
  }
  if (is_text_output)
    print_line(should_send ? "Nothing failed." : "Nothing failed. No document was sent; --send sends one.");
  return {};
}

}  // namespace

void add_partner_commands(Commands& commands) {
  commands.push_back({"partner", "Set up a partner"});
  commands.push_back({"partner test",
                      "Try name lookup, connection, TLS, login and certificates, and name what is wrong",
                      {{.names = "NAME", .help = "As in trading.yaml", .required = true},
                       {"--send", "", "Also send a short text as a real document"},
                       make_json_option()},
                      run_partner_test});
}

}  // namespace waybill::cli
