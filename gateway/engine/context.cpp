#include "gateway/engine/context.hpp"

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/engine/trading_index.hpp"

namespace waybill::engine {

Context::Context(const EngineDependencies& dependencies, NodePolicy node_policy, std::string url)
    : EngineDependencies(dependencies), policy(std::move(node_policy)), public_url(std::move(url)) {
  set_trading_config({});
}

std::shared_ptr<const TradingIndex> Context::get_trading_index() const {
  const std::scoped_lock lock(mutex_);
  return trading_index_;
}

void Context::set_trading_config(TradingConfig trading) {
  std::shared_ptr<const TradingIndex> new_index = std::make_shared<TradingIndex>(std::move(trading));
  const std::scoped_lock lock(mutex_);
  trading_index_.swap(new_index);
}

Result<ResolvedAgreement> Context::resolve_agreement(const Conversation& conversation) const {
  return get_trading_index()->resolve_stored_agreement(conversation.host, conversation.partner,
                                                       conversation.standard);
}

Conversation Context::resolve_names(Conversation conversation) const {
  const auto trading_index = get_trading_index();
  conversation.host = trading_index->get_config().host_names.get_name(conversation.host);
  conversation.partner = trading_index->get_config().partner_names.get_name(conversation.partner);
  return conversation;
}

TransitionFunction Context::make_transition_function(
    std::function<void(Transition&)> transition_handler) const {
  return [this, handler = std::move(transition_handler)](Conversation& conversation,
                                                         const RoutingSnapshot& routing) {
    const auto trading_index = get_trading_index();
    Transition transition{conversation, routing,         policy,
                          now(),        get_wall_time(), &trading_index->get_config()};
    handler(transition);
    return std::move(transition.effects);
  };
}

DeliveryTransitionFunction Context::make_delivery_transition_function() const {
  return [this](Conversation& conversation, const RoutingSnapshot& routing,
                std::span<const DeliveryUpdate> updates) {
    return make_transition_function([&](Transition& transition) {
      state_machine::handle_delivery_updates(transition, updates);
    })(conversation, routing);
  };
}

Result<Conversation> Context::commit_transition(Id conversation,
                                                std::function<void(Transition&)> transition_handler,
                                                std::vector<Blob> blobs) const {
  return WB_TRY(
             conversation_store.commit(
                 {conversation, make_transition_function(std::move(transition_handler)), std::move(blobs)}))
      .conversation;
}

}  // namespace waybill::engine
