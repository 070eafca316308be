#include "gateway/engine/file_transfer/listing_cache.hpp"

#include <algorithm>

namespace waybill::engine {

Result<std::optional<ListedFile>> ListingCache::find_file(const std::string& name, Time not_before) {
  const std::scoped_lock lock(mutex_);
  if (!requested_at_ || *requested_at_ <= not_before) {
    const auto requested_at = now();
    files_ = WB_TRY(remote_.list_files(subdirectory_));
    requested_at_ = requested_at;
  }
  const auto entry = std::ranges::lower_bound(files_, name, {}, &ListedFile::name);
  if (entry == files_.end() || entry->name != name) return std::nullopt;
  return *entry;
}

}  // namespace waybill::engine
