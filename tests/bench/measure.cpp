#include "tests/bench/measure.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <random>

#include "gateway/base/limits.hpp"

namespace waybill::bench {

double measure_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

std::string format_seconds(double seconds) {
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

std::string format_rate(std::size_t count, double seconds) {
  return fmt::format("{:.0f} a second", static_cast<double>(count) / seconds);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes >= limits::gib && bytes % limits::gib == 0) return fmt::format("{} GiB", bytes / limits::gib);
  return bytes >= limits::mib ? fmt::format("{} MiB", bytes / limits::mib)
                              : fmt::format("{} KiB", bytes / limits::kib);
}

void run_on_threads(std::size_t thread_count, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> futures;
  while (futures.size() < thread_count)
    futures.push_back(std::async(std::launch::async, work, futures.size()));
  for (auto& future : futures) future.get();
}

void parallel_for(std::size_t thread_count, std::size_t count,
                  const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> next_index = 0;
  run_on_threads(thread_count, [&](std::size_t thread_index) {
    for (auto index = next_index++; index < count; index = next_index++) work(thread_index, index);
  });
}

std::size_t get_core_count() {
  cpu_set_t allowed_cpus;
  check(sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) == 0, "cannot count the processors");
  return CPU_COUNT(&allowed_cpus);
}

Stream make_order_document(std::uint64_t size, std::size_t seed) {
  // A large document repeats a block that is longer than the compression window.
  const std::size_t block_size = std::min<std::uint64_t>(size, limits::mib);
  std::minstd_rand random(seed + 1);
  // It is cut to size, so it must not start as XML, which a poll would take for an unfinished upload.
  auto block = fmt::format("order {}\n", seed);
  while (block.size() < block_size) {
    block += fmt::format("<line item=\"{:x}\" quantity=\"{}\" price=\"{}\"/>\n", random(), random() % 1000,
                         random() % 100'000);
  }
  block.resize(block_size);
  std::vector<Stream> blocks(size / block_size, Stream::of(block));
  blocks.push_back(Stream::of(block.substr(0, size % block_size)));
  return Stream::concatenate(std::move(blocks));
}

}  // namespace waybill::bench
