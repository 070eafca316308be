#pragma once

#include <sys/types.h>

#include "gateway/model/settings.hpp"
#include "tests/bench/scenario.hpp"
#include "tests/unit/support/temp_directory.hpp"

// Starts and configures the gateways under test.
namespace waybill::bench {

// Owns a temporary directory with a party's files, as `waybill init` writes them. The name is also the AS2 id
// and the installation name.
class PartyFiles : NonCopyable {
 public:
  // `extra_settings` is appended to waybill.yaml.
  explicit PartyFiles(std::string name, const std::string& extra_settings = "");

  const std::string& name() const { return name_; }
  const std::filesystem::path& get_directory() const { return temp_directory_.path; }
  std::filesystem::path get_certificate_path() const { return get_directory() / (name_ + ".crt"); }
  std::filesystem::path get_key_path() const { return get_directory() / (name_ + ".key"); }
  const ListenSettings& get_public_port() const { return settings_.public_port; }
  std::string get_public_url() const;
  std::string get_private_url() const;
  const std::string& get_admin_token() const { return settings_.admin_token; }

 private:
  std::string name_;
  testing::TempDirectory temp_directory_;
  NodeSettings settings_;
};

// The variable parts of an agreement, as YAML fragments.
struct AgreementYaml {
  std::string transport = "as2";
  // More keys for `send`, such as "receipt: async".
  std::string send_options;
  // The type of the operation Orders/1.0/Quote.
  std::string operation_type = "notify";
};

// Owns a `waybill serve` process with default settings and an embedded database. The constructor waits until
// it is ready.
class Gateway : public PartyFiles {
 public:
  Gateway(const BenchmarkRun& bench, std::string name, const std::string& extra_settings = "");
  ~Gateway() override;

  // Replaces the trading configuration, including the listeners `requests` and `outcomes`.
  void configure_partner(const PartyFiles& partner, const AgreementYaml& agreement = {}) const;
  void apply_trading(const std::string& trading_yaml) const;
  // Returns the output of `audit verify`. Throws on an integrity violation.
  std::string verify_audit() const { return run_command({binary_, "audit", "verify"}); }
  // Stops the gateway, and returns the seconds from a new start until it is ready.
  double restart();
  // Runs `statement` on the embedded database, and returns the output of psql.
  std::string run_sql(const std::string& statement) const;
  std::string make_subject(std::string_view suffix) const;

  // These measure the gateway process only, excluding PostgreSQL.
  double get_cpu_seconds() const;
  std::uint64_t get_peak_memory_bytes() const { return read_memory_bytes("VmHWM:"); }
  std::uint64_t get_resident_bytes() const { return read_memory_bytes("VmRSS:"); }

 private:
  pid_t spawn(std::vector<std::string> arguments, const std::string& log_name) const;
  std::string read_log_tail(const std::string& log_name) const;
  std::string run_command(std::vector<std::string> arguments) const;
  std::uint64_t read_memory_bytes(std::string_view label) const;
  void start();
  bool is_ready() const;
  void stop();

  std::filesystem::path binary_;
  pid_t pid_ = 0;
};

// Runs a program in `working_directory`, with its output in the file `log_name`. It gets SIGTERM if the
// benchmark is killed.
pid_t start_program(std::vector<std::string> arguments, const std::filesystem::path& working_directory,
                    const std::string& log_name);
std::string read_text_file(const std::filesystem::path& file);

}  // namespace waybill::bench
