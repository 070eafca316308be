#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

// Scenario registration and the result table.
namespace waybill::bench {

// An AS2 server and the client's identity for it. The files are PEM.
struct As2Target {
  std::string url;
  std::string from;
  std::string to;
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path server_certificate;
};

struct ReportRow {
  std::string workload;
  std::string result;
  std::string remarks;
};

// One run of the program: its options and the results so far.
struct BenchmarkRun {
  std::filesystem::path binary;
  double scale = 1;
  // Empty unless an external server is to be measured.
  As2Target external_server;
  std::vector<ReportRow> rows;

  // Multiplies a count or a size by `scale`; the result is at least 1.
  std::size_t apply_scale(std::size_t base_value) const {
    return std::max<std::size_t>(1, static_cast<std::size_t>(static_cast<double>(base_value) * scale));
  }
  void report(std::string workload, std::string result, std::string remarks = "") {
    rows.push_back({std::move(workload), std::move(result), std::move(remarks)});
  }
};

// Each file in scenarios/ defines one, which registers itself. A failed check throws and ends the scenario.
struct Scenario {
  Scenario(const char* name, const char* summary_text, void (*run_function)(BenchmarkRun&))
      : summary(summary_text), run(run_function) {
    get_registry().emplace(name, this);
  }

  static std::map<std::string, const Scenario*>& get_registry() {
    static std::map<std::string, const Scenario*> registry;
    return registry;
  }

  const char* summary;
  void (*run)(BenchmarkRun&);
};

}  // namespace waybill::bench
