#include <fmt/core.h>
#include <openssl/evp.h>

#include "tests/bench/as2_load_generator.hpp"

namespace waybill::bench {
namespace {

// Each message costs the receiver two private key operations: decrypting it and signing the MDN.
double measure_rsa_limit(const As2Target& target, std::size_t operation_count) {
  std::vector<std::shared_ptr<EVP_PKEY_CTX>> signers;
  while (signers.size() < get_core_count()) {
    // A key for each thread, so that they share no lock.
    const auto identity = value_or_throw(
        cms::Identity::from_pem(read_text_file(target.certificate), read_text_file(target.key)));
    signers.emplace_back(EVP_PKEY_CTX_new(identity.key.get(), nullptr), EVP_PKEY_CTX_free);
    check(EVP_PKEY_sign_init(signers.back().get()) == 1, "the key cannot sign");
  }
  const auto seconds = measure_seconds([&] {
    parallel_for(get_core_count(), operation_count, [&](std::size_t thread_index, std::size_t) {
      const std::array<unsigned char, 32> digest{};
      std::array<unsigned char, 2048> signature;
      auto size = signature.size();
      check(EVP_PKEY_sign(signers[thread_index].get(), signature.data(), &size, digest.data(),
                          digest.size()) == 1,
            "signing failed");
    });
  });
  return static_cast<double>(operation_count) / seconds / 2;
}

void run_receive_load(BenchmarkRun& bench, const As2Target& target, const Gateway* gateway) {
  As2LoadGenerator load_generator(target, gateway);
  // Warm-up, which also gives a Java server time for JIT compilation.
  load_generator.measure({bench.apply_scale(5000), 32});
  const auto max_rate = measure_rsa_limit(target, bench.apply_scale(4000) * get_core_count());
  const auto report_rate = [&](const std::string& workload, LoadOptions load) {
    const auto timing = load_generator.measure(load);
    const auto count = static_cast<double>(load.message_count);
    bench.report(workload, format_rate(load.message_count, timing.seconds),
                 fmt::format("{:.0f}% of the RSA limit, {:.0f} a second",
                             100 * count / timing.seconds / max_rate, max_rate));
    if (!gateway) return;
    bench.report("  CPU a message, without PostgreSQL", format_seconds(timing.gateway_cpu_seconds / count),
                 "the load generator took " + format_seconds(timing.generator_cpu_seconds / count));
  };
  report_rate("receive 4 KiB, 32 connections", {bench.apply_scale(20'000), 32});
  report_rate("receive 4 KiB, a new connection each", {bench.apply_scale(4000), 32, true});
  bench.report(
      "receive 4 KiB, one connection, median",
      format_seconds(compute_median(load_generator.measure({bench.apply_scale(1000), 1}).latencies)));
}

const Scenario receive_scenario("receive",
                                "signed and encrypted AS2 messages over HTTPS, with signed receipts",
                                [](BenchmarkRun& bench) {
                                  if (!bench.external_server.url.empty())
                                    return run_receive_load(bench, bench.external_server, nullptr);
                                  const PartyFiles partner("globex");
                                  const Gateway gateway(bench, "acme");
                                  gateway.configure_partner(partner);
                                  run_receive_load(bench, make_as2_target(partner, gateway), &gateway);
                                });

}  // namespace
}  // namespace waybill::bench
