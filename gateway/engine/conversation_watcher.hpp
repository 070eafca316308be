#pragma once

#include <set>

#include "gateway/engine/context.hpp"

namespace waybill::engine {

struct ConversationWait {
  std::function<bool(const Conversation&)> is_ready;
  Time deadline;
  // Called once, on a thread that may block, when `is_ready` returns true or `deadline` has passed.
  std::function<void(Result<Conversation>)> on_done;
};

// Waits for conversations to change, without a thread per wait. Thread-safe. `context` must outlive it.
class ConversationWatcher : NonCopyable {
 public:
  explicit ConversationWatcher(Context& context) : context_(context) {}

  void add(Id conversation, ConversationWait wait);
  void notify(const std::vector<Id>& conversations);
  void notify_all();
  // Times out all current and future waits.
  void close();

 private:
  Duration check_conversations();
  std::vector<Id> collect_changed_ids(Time time);

  Context& context_;
  std::mutex mutex_;
  std::multimap<Id, ConversationWait> waits_;
  std::set<Id> changed_ids_;
  Time next_full_scan_at_;
  bool is_closed_ = false;
  ThreadPool callback_pool_{32};
  PeriodicTask check_task_{[this] { return check_conversations(); }};
};

}  // namespace waybill::engine
