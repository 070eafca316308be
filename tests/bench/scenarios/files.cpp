#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"
#include "transports/files/file.hpp"

namespace waybill::bench {
namespace {

bool wait_for_success(pid_t pid) {
  int status = -1;
  ::waitpid(pid, &status, 0);
  return status == 0;
}

// vsftpd with explicit TLS, on the port and with the certificate of a party that runs no gateway.
class FtpServer : NonCopyable {
 public:
  FtpServer() {
    std::ofstream config(get_home_directory() / "vsftpd.conf");
    for (const auto* key : {"listen", "run_as_launching_user", "anonymous_enable", "secure_email_list_enable",
                            "write_enable", "anon_upload_enable", "anon_other_write_enable", "ssl_enable",
                            "allow_anon_ssl", "force_anon_logins_ssl", "force_anon_data_ssl"})
      config << key << "=YES\n";
    for (const auto* key : {"seccomp_sandbox", "isolate", "isolate_network", "anon_world_readable_only"})
      config << key << "=NO\n";
    config << fmt::format(
        "listen_address=127.0.0.1\nlisten_port={1}\nanon_root={0}\nemail_password_file={0}/password\n"
        "rsa_cert_file={0}/tls.crt\nrsa_private_key_file={0}/tls.key\nssl_ciphers=HIGH\n",
        get_home_directory().string(), party_.get_public_port().port);
    config.close();
    std::ofstream(get_home_directory() / "password") << party_.get_admin_token() << '\n';
    // Before version 8.9, the curl command fails to upload over TLS 1.3.
    std::ofstream(get_home_directory() / "openssl.cnf")
        << "openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nMaxProtocol=TLSv1.2\n";
    pid_ = start_program({"env", "OPENSSL_CONF=" + get_home_directory().string() + "/openssl.cnf",
                          "/usr/sbin/vsftpd", "vsftpd.conf"},
                         get_home_directory(), "vsftpd.log");
    run_curl({"--retry", "10", "--retry-connrefused", "--head", make_url("")});
  }

  ~FtpServer() override {
    ::kill(pid_, SIGTERM);
    wait_for_success(pid_);
  }

  const std::filesystem::path& get_home_directory() const { return party_.get_directory(); }
  std::string make_url(const std::string& directory) const {
    return fmt::format("ftp://127.0.0.1:{}/{}/", party_.get_public_port().port, directory);
  }
  std::string make_transport_yaml(const std::string& directory) const {
    return fmt::format(R"(transport: ftp, url: "{}", user: ftp, password: "{}", trust: "{}/tls.crt")",
                       make_url(directory), party_.get_admin_token(), get_home_directory().string());
  }

  void run_curl(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"curl", "-sS", "--noproxy", "*", "--fail-early", "--ssl-reqd",
                                         "--cacert", "tls.crt", "--user", "ftp:" + party_.get_admin_token()});
    if (wait_for_success(start_program(std::move(arguments), get_home_directory(), "curl.log"))) return;
    throw std::runtime_error(read_text_file(get_home_directory() / "curl.log") +
                             read_text_file(get_home_directory() / "vsftpd.log"));
  }

 private:
  const PartyFiles party_{"globex"};
  pid_t pid_;
};

struct FileTransferBenchmark {
  BenchmarkRun& bench;
  std::size_t file_count;
  std::size_t file_bytes;
  FtpServer server;

  void run() const {
    for (const auto* directory : {"out", "by-curl", "by-waybill", "fetched"})
      std::filesystem::create_directory(server.get_home_directory() / directory);
    const auto name_pattern = fmt::format("[0-{}]", file_count - 1);
    // The curl baseline for sending includes writing and syncing the files.
    const auto upload_seconds = measure_seconds([&] {
      for (std::size_t i = 0; i < file_count; ++i)
        write_document(server.get_home_directory() / "out" / std::to_string(i),
                       make_order_document(file_bytes, i));
      sync_file_system();
      server.run_curl({"--upload-file", "out/" + name_pattern, server.make_url("by-curl")});
    });
    sync_file_system();
    const auto download_seconds = measure_seconds([&] {
      server.run_curl({"--output", "fetched/#1", server.make_url("out") + name_pattern});
      sync_file_system();
    });
    for (const auto* directory : {"by-curl", "fetched"})
      std::filesystem::remove_all(server.get_home_directory() / directory);
    measure_send(upload_seconds);
    measure_receive(download_seconds);
  }

  static void write_document(const std::filesystem::path& path, const Stream& document) {
    const auto file = value_or_throw(files::File::open(path, O_WRONLY | O_CREAT));
    const auto source = document.open();
    for (auto chunk = value_or_throw(source->next()); !chunk.empty(); chunk = value_or_throw(source->next()))
      value_or_throw(file->append(chunk));
  }

  void sync_file_system() const {
    check(wait_for_success(
              start_program({"sync", "--file-system", "."}, server.get_home_directory(), "sync.log")),
          "sync failed");
  }

  static void apply_agreement(const Gateway& gateway, const std::string& transport_yaml) {
    gateway.apply_trading(fmt::format(
        "hosts: {{acme: {{}}}}\npartners: {{globex: {{}}}}\nagreements: [{{partner: globex, {}}}]\n"
        "listeners: {{all: {{subject: \"{}\"}}}}\n",
        transport_yaml, gateway.make_subject(">")));
  }

  void measure_send(double curl_seconds) const {
    const Gateway gateway(bench, "acme");
    apply_agreement(gateway, "send: {" + server.make_transport_yaml("by-waybill") + "}");
    std::vector<ApiClient> publishers(std::min<std::size_t>(file_count, 32), ApiClient(gateway));
    const auto seconds = measure_seconds([&] {
      parallel_for(publishers.size(), file_count, [&](std::size_t thread_index, std::size_t i) {
        publishers[thread_index].publish(gateway.make_subject("INITIATOR.REQUEST"),
                                         fmt::format("toTp=globex&fileName={}", i),
                                         make_order_document(file_bytes, i));
      });
      ApiClient(gateway).consume("all", file_count, check_success);
    });
    for (std::size_t i = 0; i < file_count; ++i)
      check(file_size(server.get_home_directory() / "by-waybill" / std::to_string(i)) == file_bytes,
            "a file changed its size");
    std::filesystem::remove_all(server.get_home_directory() / "by-waybill");
    report("publish and send", seconds, curl_seconds, gateway);
  }

  void measure_receive(double curl_seconds) const {
    const Gateway gateway(bench, "acme");
    ApiClient api(gateway);
    apply_agreement(gateway, "receive: [{" + server.make_transport_yaml("out") + ", steady_for: 0s}]");
    const auto seconds = measure_seconds([&] {
      for (const auto deadline = now() + std::chrono::minutes(10);
           api.get_backlog_count("all") < file_count;) {
        check(now() < deadline, "the files did not all come");
        std::this_thread::sleep_for(Duration(20));
      }
    });
    api.consume("all", file_count, [&](const PulledMessage& message) {
      check(message.size == file_bytes, "a file changed its size");
    });
    report("poll and commit", seconds, curl_seconds, gateway);
  }

  void report(std::string_view workload, double seconds, double curl_seconds, const Gateway& gateway) const {
    bench.report(fmt::format("FTPS, {} {} of {}", workload, file_count, format_size(file_bytes)),
                 format_seconds(seconds),
                 fmt::format("{:.2f} times curl and a sync; peak memory {}", seconds / curl_seconds,
                             format_size(gateway.get_peak_memory_bytes())));
  }
};

const Scenario small_files_scenario(
    "files", "1,000 small files, each way over FTPS, beside curl", [](BenchmarkRun& bench) {
      FileTransferBenchmark{bench, bench.apply_scale(1000), 4 * limits::kib}.run();
    });
const Scenario large_file_scenario("large-file", "one file of 1 GiB, each way over FTPS, beside curl",
                                   [](BenchmarkRun& bench) {
                                     FileTransferBenchmark{bench, 1, bench.apply_scale(limits::gib)}.run();
                                   });

}  // namespace
}  // namespace waybill::bench
