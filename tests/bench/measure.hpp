#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "gateway/base/stream.hpp"

// Assertions, timing, formatting and test data for the benchmarks.
namespace waybill::bench {

inline void check(bool condition, std::string_view message) {
  if (!condition) throw std::runtime_error(std::string(message));
}

template <typename T>
T value_or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

double measure_seconds(const std::function<void()>& work);
double compute_median(std::vector<double> values);
// "1.25 ms" or "3.40 s"
std::string format_seconds(double seconds);
// "1234 a second"
std::string format_rate(std::size_t count, double seconds);
// "4 KiB", rounded down
std::string format_size(std::uint64_t bytes);

// Runs `work(thread_index)` on `thread_count` threads, and rethrows the first exception.
void run_on_threads(std::size_t thread_count, const std::function<void(std::size_t)>& work);
// Calls `work(thread_index, index)` for each index below `count`, on `thread_count` threads.
void parallel_for(std::size_t thread_count, std::size_t count,
                  const std::function<void(std::size_t, std::size_t)>& work);
std::size_t get_core_count();

// Generates XML order lines that compress about as well as real ones. Each `seed` gives a different document.
Stream make_order_document(std::uint64_t size, std::size_t seed);

}  // namespace waybill::bench
