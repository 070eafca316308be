#pragma once

#include <atomic>

#include "gateway/base/thread_pool.hpp"
#include "gateway/engine/state_machine/transition.hpp"
#include "gateway/interfaces/conversation_store.hpp"
#include "gateway/interfaces/edi_store.hpp"
#include "gateway/interfaces/http.hpp"
#include "gateway/interfaces/listeners.hpp"

namespace waybill::engine {

class Cluster;
class TradingIndex;
struct ResolvedAgreement;

struct EngineDependencies {
  ConversationStore& conversation_store;
  EdiStore& edi_store;
  JobQueue& jobs;
  ListenerStore& listeners;
  DeliveryQueue& deliveries;
  BlobStore& blob_store;
  HttpClient& http;
  Cluster& cluster;
};

// The dependencies and the current trading configuration, shared by all engine components. Thread-safe. Does
// not own the dependencies.
class Context : public EngineDependencies {
 public:
  Context(const EngineDependencies& dependencies, NodePolicy node_policy, std::string url);

  std::shared_ptr<const TradingIndex> get_trading_index() const;
  void set_trading_config(TradingConfig trading);
  Result<ResolvedAgreement> resolve_agreement(const Conversation& conversation) const;
  // For display: a copy whose `host` and `partner` are the current names instead of the storage names.
  Conversation resolve_names(Conversation conversation) const;

  // True from a restore until `waybill resume`: nothing may be sent or polled. Never blocks.
  bool is_suspended() const { return is_suspended_; }
  void set_suspended(bool is_suspended) { is_suspended_ = is_suspended; }

  TransitionFunction make_transition_function(std::function<void(Transition&)> transition_handler) const;
  DeliveryTransitionFunction make_delivery_transition_function() const;
  Result<Conversation> commit_transition(Id conversation, std::function<void(Transition&)> transition_handler,
                                         std::vector<Blob> blobs = {}) const;

  const NodePolicy policy;
  // The URL at which partners reach this gateway.
  const std::string public_url;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const TradingIndex> trading_index_;
  std::atomic<bool> is_suspended_ = false;
};

}  // namespace waybill::engine
