#include "tests/bench/gateway.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "gateway/base/limits.hpp"
#include "gateway/config/scaffold.hpp"
#include "gateway/config/settings_file.hpp"
#include "tests/bench/http_connection.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

constexpr std::string_view trading_template = R"(
hosts:
  {us}: {{as2_id: {us}, keys: [{{certificate: {us}.crt, key: {us}.key}}]}}
partners:
  {them}:
    as2_id: {them}
    certificates: [{{certificate: "{their_directory}/{them}.crt"}}]
    login: {{user: {them}, password: "{their_password}"}}
agreements:
  - partner: {them}
    send: {{transport: {transport}, url: "{url}", trust: "{their_directory}/tls.crt", {send}}}
    receive: [{{transport: as2}}, {{transport: https}}]
    operations: {{Orders/1.0/Quote: {{type: {operation}{timeout}}}}}
listeners:
  requests: {{subject: "AX.BC.{us}.EZComm.RESPONDER.REQUEST"}}
  outcomes: {{subject: "AX.BC.{us}.EZComm.INITIATOR.RESPONSE"}}
)";

}  // namespace

std::string read_text_file(const std::filesystem::path& file) {
  std::ifstream in(file);
  check(in.good(), "cannot read " + file.string());
  return {std::istreambuf_iterator<char>(in), {}};
}

PartyFiles::PartyFiles(std::string name, const std::string& extra_settings) : name_(std::move(name)) {
  config::ScaffoldOptions scaffold_options{name_, name_, name_, find_free_port(), find_free_port()};
  while (scaffold_options.private_port == scaffold_options.public_port)
    scaffold_options.private_port = find_free_port();
  value_or_throw(config::create_scaffold(get_directory(), scaffold_options));
  std::ofstream(get_directory() / "waybill.yaml", std::ios::app) << extra_settings;
  settings_ = config::load_settings(get_directory() / "waybill.yaml").value();
}

std::string PartyFiles::get_public_url() const {
  return fmt::format("https://127.0.0.1:{}", get_public_port().port);
}

std::string PartyFiles::get_private_url() const {
  return fmt::format("http://127.0.0.1:{}", settings_.private_port.port);
}

Gateway::Gateway(const BenchmarkRun& bench, std::string name, const std::string& extra_settings)
    : PartyFiles(std::move(name), extra_settings), binary_(bench.binary) {
  start();
}

double Gateway::restart() {
  stop();
  return measure_seconds([&] { start(); });
}

void Gateway::start() {
  pid_ = spawn({binary_, "serve"}, "serve.log");
  for (const auto deadline = now() + std::chrono::minutes(2); !is_ready();) {
    const bool has_exited = ::waitpid(pid_, nullptr, WNOHANG) == pid_;
    if (has_exited || now() > deadline) {
      if (!has_exited) stop();
      throw std::runtime_error(binary_.string() + " did not become ready:\n" + read_log_tail("serve.log"));
    }
    std::this_thread::sleep_for(Duration(20));
  }
}

Gateway::~Gateway() {
  stop();
  if (std::uncaught_exceptions() == 0) return;
  std::ignore =
      std::fprintf(stderr, "The log of %s ends:\n%s\n", name().c_str(), read_log_tail("serve.log").c_str());
}

void Gateway::stop() {
  ::kill(pid_, SIGTERM);
  ::waitpid(pid_, nullptr, 0);
}

pid_t Gateway::spawn(std::vector<std::string> arguments, const std::string& log_name) const {
  return start_program(std::move(arguments), get_directory(), log_name);
}

pid_t start_program(std::vector<std::string> arguments, const std::filesystem::path& working_directory,
                    const std::string& log_name) {
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](auto& argument) { return argument.data(); });
  const int output =
      ::open((working_directory / log_name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(output, STDOUT_FILENO);
    ::dup2(output, STDERR_FILENO);
    if (::chdir(working_directory.c_str()) == 0) ::execvp(argv[0], argv.data());
    std::perror(argv[0]);
    ::_exit(EXIT_FAILURE);
  }
  ::close(output);
  check(child > 0, "cannot start a process");
  return child;
}

std::string Gateway::read_log_tail(const std::string& log_name) const {
  std::ifstream in(get_directory() / log_name);
  const std::string text(std::istreambuf_iterator<char>(in), {});
  return text.substr(text.size() - std::min(text.size(), 2 * limits::kib));
}

bool Gateway::is_ready() const {
  HttpConnection connection(get_private_url());
  try {
    return connection.send_request(connection.format_request_header("GET", "/readyz", {}, 0)).status == 200;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void Gateway::configure_partner(const PartyFiles& partner, const AgreementYaml& agreement) const {
  const bool is_as2 = agreement.transport == "as2";
  // The admin tokens are random, so they are reused as passwords.
  const auto login = is_as2 ? "" : fmt::format("user: {}, password: \"{}\", ", name(), get_admin_token());
  apply_trading(fmt::format(
      fmt::runtime(trading_template), fmt::arg("us", name()), fmt::arg("them", partner.name()),
      fmt::arg("their_directory", partner.get_directory().string()),
      fmt::arg("their_password", partner.get_admin_token()), fmt::arg("transport", agreement.transport),
      fmt::arg("url", partner.get_public_url() + (is_as2 ? "/as2" : "/EZComm")),
      fmt::arg("send", login + agreement.send_options), fmt::arg("operation", agreement.operation_type),
      fmt::arg("timeout", agreement.operation_type == "notify" ? "" : ", timeout: 2m")));
}

void Gateway::apply_trading(const std::string& trading_yaml) const {
  std::ofstream(get_directory() / "trading.yaml") << trading_yaml;
  run_command({binary_, "apply", "trading.yaml"});
}

std::string Gateway::run_sql(const std::string& statement) const {
  return run_command({"psql", "-XAtq", "-h", get_directory() / "data/postgres", "-U", "waybill", "-c",
                      "SET search_path = waybill", "-c", statement});
}

std::string Gateway::run_command(std::vector<std::string> arguments) const {
  const auto command_name = arguments.at(0) + " " + arguments.at(1);
  int status = -1;
  ::waitpid(spawn(std::move(arguments), "command.log"), &status, 0);
  check(status == 0, command_name + " failed:\n" + read_log_tail("command.log"));
  return read_log_tail("command.log");
}

std::string Gateway::make_subject(std::string_view suffix) const {
  return fmt::format("AX.BC.{}.EZComm.{}", name(), suffix);
}

double Gateway::get_cpu_seconds() const {
  clockid_t clock{};
  timespec cpu_time{};
  check(clock_getcpuclockid(pid_, &clock) == 0 && clock_gettime(clock, &cpu_time) == 0,
        "the gateway has ended");
  return static_cast<double>(cpu_time.tv_sec) + static_cast<double>(cpu_time.tv_nsec) / 1e9;
}

std::uint64_t Gateway::read_memory_bytes(std::string_view label) const {
  const auto status = read_text_file(fmt::format("/proc/{}/status", pid_));
  return std::stoull(status.substr(status.find(label) + label.size())) * limits::kib;
}

}  // namespace waybill::bench
