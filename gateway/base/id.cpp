#include "gateway/base/id.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <random>

#include "gateway/base/strings.hpp"
#include "gateway/base/time.hpp"

namespace waybill {
namespace {

constexpr std::array<std::size_t, 4> dash_positions{8, 13, 18, 23};

// Milliseconds and a 12-bit counter, strictly increasing within this process (RFC 9562, section 6.2).
std::uint64_t get_next_tick() {
  static std::atomic<std::uint64_t> last_tick{0};
  const auto clock_tick = static_cast<std::uint64_t>(get_wall_time().time_since_epoch() / Duration(1)) << 12;
  auto previous_tick = last_tick.load();
  while (!last_tick.compare_exchange_weak(previous_tick, std::max(clock_tick, previous_tick + 1))) {
  }
  return std::max(clock_tick, previous_tick + 1);
}

std::uint64_t generate_random_bits() {
  thread_local auto generator = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return generator();
}

Id make_id_from_halves(std::uint64_t high, std::uint64_t low) {
  Id id;
  for (std::size_t i = 0; i < 8; ++i) {
    id.bytes[i] = static_cast<unsigned char>(high >> (56 - 8 * i));
    id.bytes[8 + i] = static_cast<unsigned char>(low >> (56 - 8 * i));
  }
  return id;
}

}  // namespace

Id Id::make() {
  const auto tick = get_next_tick();
  return make_id_from_halves((tick >> 12 << 16) | 0x7000 | (tick & 0xfff),
                             generate_random_bits() >> 2 | 1ULL << 63);
}

Id Id::make_lower_bound(Time time) {
  const auto milliseconds = std::max<std::int64_t>(time.time_since_epoch() / Duration(1), 0);
  return make_id_from_halves(static_cast<std::uint64_t>(milliseconds) << 16, 0);
}

std::optional<Id> Id::parse(std::string_view text) {
  if (text.size() != 36) return std::nullopt;
  Id id;
  std::size_t offset = 0;
  for (auto& byte : id.bytes) {
    if (std::ranges::binary_search(dash_positions, offset)) {
      if (text[offset] != '-') return std::nullopt;
      ++offset;
    }
    if (std::from_chars(&text[offset], &text[offset] + 2, byte, 16).ptr != &text[offset] + 2)
      return std::nullopt;
    offset += 2;
  }
  return id;
}

std::string Id::text() const {
  auto hex = to_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  for (const auto position : dash_positions) hex.insert(position, 1, '-');
  return hex;
}

}  // namespace waybill
