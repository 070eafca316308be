#include "gateway/engine/conversation_watcher.hpp"

#include <algorithm>

namespace waybill::engine {
namespace {

// Detects changes by other nodes whose notification was lost.
constexpr Duration full_scan_interval{500};

}  // namespace

void ConversationWatcher::add(Id conversation, ConversationWait wait) {
  {
    const std::scoped_lock lock(mutex_);
    waits_.emplace(conversation, std::move(wait));
    changed_ids_.insert(conversation);
  }
  check_task_.wake();
}

void ConversationWatcher::notify(const std::vector<Id>& conversations) {
  std::unique_lock lock(mutex_);
  for (const auto id : conversations) {
    if (waits_.contains(id)) changed_ids_.insert(id);
  }
  if (changed_ids_.empty()) return;
  lock.unlock();
  check_task_.wake();
}

void ConversationWatcher::notify_all() {
  {
    const std::scoped_lock lock(mutex_);
    if (waits_.empty()) return;
    next_full_scan_at_ = Time();
  }
  check_task_.wake();
}

void ConversationWatcher::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  check_task_.wake();
}

std::vector<Id> ConversationWatcher::collect_changed_ids(Time time) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_ || time >= next_full_scan_at_) {
    next_full_scan_at_ = time + full_scan_interval;
    for (const auto& [id, wait] : waits_) changed_ids_.insert(id);
  }
  const auto ids = std::exchange(changed_ids_, {});
  return {ids.begin(), ids.end()};
}

Duration ConversationWatcher::check_conversations() {
  const auto time = now();
  const auto ids = collect_changed_ids(time);
  auto loaded = ids.empty() ? std::vector<Conversation>() : context_.conversation_store.find_all(ids);
  if (loaded) std::ranges::sort(*loaded, {}, &Conversation::id);
  const auto find_loaded = [&](Id id) -> Result<Conversation> {
    if (!loaded) return std::unexpected(loaded.error());
    const auto match = std::ranges::lower_bound(*loaded, id, {}, &Conversation::id);
    if (match == loaded->end() || match->id != id)
      return fail(Code::not_found, "there is no conversation " + id.text());
    return *match;
  };
  const std::scoped_lock lock(mutex_);
  for (const auto id : ids) {
    const auto conversation = find_loaded(id);
    for (auto entry = waits_.lower_bound(id); entry != waits_.end() && entry->first == id;) {
      auto& wait = entry->second;
      if (conversation && !is_closed_ && time < wait.deadline && !wait.is_ready(*conversation)) {
        next_full_scan_at_ = std::min(next_full_scan_at_, wait.deadline);
        ++entry;
        continue;
      }
      callback_pool_.post([on_done = std::move(wait.on_done), conversation] { on_done(conversation); });
      entry = waits_.erase(entry);
    }
  }
  return waits_.empty() ? std::chrono::hours(1) : std::chrono::ceil<Duration>(next_full_scan_at_ - time);
}

}  // namespace waybill::engine
