#pragma once

#include <set>

#include "gateway/engine/partners/inbound_service.hpp"
#include "gateway/interfaces/remote_clients.hpp"
#include "gateway/interfaces/transfer_stores.hpp"

namespace waybill::engine {

// An entry of `receive` that is polled. Several may name the same source.
struct PollTarget {
  ResolvedAgreement route;
  const ReceiveSettings& receive_settings;
};

// The key is the name under which a source's lease and items are stored.
std::map<std::string, std::vector<PollTarget>> group_targets_by_source(const TradingIndex& trading_index);
// Empty if `source` is no longer configured.
std::vector<PollTarget> find_targets(const TradingIndex& trading_index, std::string_view source);

// One poll of a directory or a mailbox.
struct PollCycle {
  Context& context;
  InboundService& inbound_service;
  RemoteClientFactory& client_factory;
  PollStore& poll_store;
  ThreadPool& helper_pool;
  const std::string& source;
  const std::vector<PollTarget>& targets;
  // False from the moment at which another node may have acquired the lease, even if this node regains it.
  std::function<bool()> has_lease;
  // Whether the node's shutdown deadline has passed.
  std::function<bool()> is_stopped;
  CancellationCheck is_cancelled;
  // Called before each file or mail. An item that has begun is given time to finish when the node shuts down.
  std::function<bool()> try_begin_item;

  // By item name, the errors of all items that currently cannot be accepted or removed.
  std::map<std::string, Error> item_errors;
  // The names in `item_errors` for which an ERROR has been raised already.
  std::set<std::string> reported_names;
  // Set to poll again before the configured interval has passed.
  Time next_poll_at = Time::max();

  // Runs `process_item` for each index on up to `thread_count` threads, whose commits are grouped, and
  // `save_progress` after every 500 items. Stops early after 8 consecutive failures. Returns the first
  // failure.
  Status process_in_parallel(std::size_t item_count, std::size_t thread_count,
                             const std::function<Status(std::size_t)>& process_item,
                             const std::function<Status()>& save_progress) const;
};

// Keeps the state of one source for as long as this node holds its lease. One poll cycle runs at a time.
class SourcePoller : public NonCopyable {
 public:
  virtual Status poll_source(PollCycle& poll_cycle) = 0;
};

}  // namespace waybill::engine
