#include "transports/curl/s3/range_cache.hpp"

namespace waybill::curl {

std::optional<std::string> RangeCache::find(const std::string& object, std::uint64_t offset,
                                            std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(ranges_, [time = now()](const Range& range) { return range.expires_at < time; });
  for (const auto& range : ranges_) {
    if (range.object == object && range.offset <= offset &&
        offset + size <= range.offset + range.bytes.size())
      return range.bytes.substr(offset - range.offset, size);
  }
  return std::nullopt;
}

void RangeCache::insert(const std::string& object, std::uint64_t offset, std::string bytes) {
  constexpr std::size_t max_range_count = 32;
  // Short, so that audit verification reads the current content of the bucket.
  constexpr std::chrono::seconds time_to_live{2};
  const std::scoped_lock lock(mutex_);
  if (ranges_.size() == max_range_count) ranges_.pop_front();
  ranges_.push_back({object, offset, std::move(bytes), now() + time_to_live});
}

}  // namespace waybill::curl
