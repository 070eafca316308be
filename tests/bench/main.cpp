#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "tests/bench/measure.hpp"
#include "tests/bench/scenario.hpp"

namespace waybill::bench {
namespace {

void print_usage() {
  fmt::print("Usage: tests/bench/run [OPTION...] [SCENARIO...]\n\nScenarios, all by default:\n");
  for (const auto& [name, scenario] : Scenario::get_registry())
    fmt::print("  {:<12}{}\n", name, scenario->summary);
  fmt::print(R"(
  --binary FILE   the waybill to measure; by default the one beside this program
  --scale N       multiplies counts and large sizes; from 0.0001 to 100

To aim `receive` at another AS2 server on loopback, give all of these. Files are PEM.
  --url URL  --from OUR_AS2_ID  --to ITS_AS2_ID  --certificate FILE  --key FILE  --their-certificate FILE
)");
}

// Returns false if --help was given.
bool parse_options(int argc, char** argv, BenchmarkRun& bench) {
  auto& external_server = bench.external_server;
  const std::vector<std::pair<const char*, std::function<void(const char*)>>> setters{
      {"binary", [&](const char* value) { bench.binary = std::filesystem::absolute(value); }},
      {"scale", [&](const char* value) { bench.scale = std::strtod(value, nullptr); }},
      {"url", [&](const char* value) { external_server.url = value; }},
      {"from", [&](const char* value) { external_server.from = value; }},
      {"to", [&](const char* value) { external_server.to = value; }},
      {"certificate", [&](const char* value) { external_server.certificate = value; }},
      {"key", [&](const char* value) { external_server.key = value; }},
      {"their-certificate", [&](const char* value) { external_server.server_certificate = value; }}};
  std::vector<option> long_options;
  long_options.reserve(setters.size() + 2);
  for (const auto& setter : setters) long_options.push_back({setter.first, required_argument, nullptr, 0});
  long_options.push_back({"help", no_argument, nullptr, 'h'});
  long_options.push_back({});
  for (int index = 0, option_code = 0;
       // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet.
       (option_code = getopt_long(argc, argv, "h", long_options.data(), &index)) != -1;) {
    if (option_code == 'h') return false;
    check(option_code == 0, "--help lists the options");
    setters.at(index).second(optarg);
  }
  check(bench.scale >= 0.0001 && bench.scale <= 100, "--scale must be from 0.0001 to 100");
  const std::array missing{external_server.url.empty(), external_server.from.empty(),
                           external_server.to.empty(),  external_server.certificate.empty(),
                           external_server.key.empty(), external_server.server_certificate.empty()};
  check(std::ranges::count(missing, missing[0]) == std::ssize(missing),
        "another server needs --url, --from, --to, --certificate, --key and --their-certificate");
  return true;
}

std::vector<std::string> select_scenarios(std::vector<std::string> names, const BenchmarkRun& bench) {
  for (const auto& name : names) {
    check(Scenario::get_registry().contains(name), "there is no scenario " + name + "; --help lists them");
    check(bench.external_server.url.empty() || name == "receive", "only receive can aim at another server");
  }
  if (!names.empty()) return names;
  if (!bench.external_server.url.empty()) return {"receive"};
  for (const auto& [name, scenario] : Scenario::get_registry()) names.push_back(name);
  return names;
}

void print_table(std::vector<ReportRow> rows) {
  rows.insert(rows.begin(), {"work", "result", "beside"});
  std::array<std::size_t, 3> column_widths{};
  for (const auto& [workload, result, remarks] : rows) {
    column_widths = {std::max(column_widths[0], workload.size()), std::max(column_widths[1], result.size()),
                     std::max(column_widths[2], remarks.size())};
  }
  rows.insert(rows.begin() + 1, {std::string(column_widths[0], '-'), std::string(column_widths[1], '-'),
                                 std::string(column_widths[2], '-')});
  for (const auto& [workload, result, remarks] : rows) {
    fmt::print("| {:<{}} | {:>{}} | {:<{}} |\n", workload, column_widths[0], result, column_widths[1],
               remarks, column_widths[2]);
  }
}

int run_benchmarks(int argc, char** argv) {
  BenchmarkRun bench{.binary = std::filesystem::read_symlink("/proc/self/exe").replace_filename("waybill")};
  if (!parse_options(argc, argv, bench)) {
    print_usage();
    return EXIT_SUCCESS;
  }
  int exit_status = EXIT_SUCCESS;
  for (const auto& name : select_scenarios({argv + optind, argv + argc}, bench)) {
    fmt::print(stderr, "Running {}\n", name);
    try {
      Scenario::get_registry().at(name)->run(bench);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{} failed: {}\n", name, error.what());
      bench.report(name, "failed");
      exit_status = EXIT_FAILURE;
    }
  }
  print_table(bench.rows);
  return exit_status;
}

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) try {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  return waybill::bench::run_benchmarks(argc, argv);
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
