#include "transports/nats/ack_tracker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/model/field_names.hpp"

namespace waybill::nats {
namespace {

constexpr std::int64_t page_size = limits::bridge_window_messages;

std::optional<DeliveryRef> parse_delivery_ref(const Fields& headers) {
  const auto sequence = parse_integer(headers.get(sequence_header));
  const auto message = Id::parse(headers.get(field::message));
  if (!sequence || !message) return std::nullopt;
  return DeliveryRef{*sequence, *message};
}

std::vector<std::string> get_filter_subjects(const json::object& consumer) {
  std::vector<std::string> filters;
  if (auto single_filter = get_string_at(consumer, "/config/filter_subject"); !single_filter.empty())
    filters.push_back(std::move(single_filter));
  const auto* filter_list = find_value_at(consumer, "/config/filter_subjects");
  if (filter_list == nullptr || !filter_list->is_array()) return filters;
  for (const auto& filter : filter_list->get_array()) {
    if (filter.is_string()) filters.emplace_back(filter.get_string());
  }
  return filters;
}

Time get_start_time(const json::object& consumer) {
  const auto policy = get_string_at(consumer, "/config/deliver_policy");
  if (policy == "all" ||
      (policy == "by_start_sequence" && get_int64_at(consumer, "/config/opt_start_seq") <= 1))
    return {};
  return parse_time(
             get_string_at(consumer, policy == "by_start_time" ? "/config/opt_start_time" : "/created"))
      .value_or(get_wall_time());
}

}  // namespace

Result<std::vector<JetStreamAckTracker::ConsumerState>> JetStreamAckTracker::list_durable_consumers() {
  std::vector<ConsumerState> consumers;
  for (std::int64_t offset = 0, total = 1; offset < total;) {
    const auto page = WB_TRY(stream_.call_api("CONSUMER.LIST", {{"offset", offset}}));
    // The cluster could not reach a consumer, which may be the one that lags.
    if (page.contains("missing")) return std::vector<ConsumerState>();
    const auto* consumer_list = find_value_at(page, "/consumers");
    if (consumer_list == nullptr || !consumer_list->is_array() || consumer_list->get_array().empty()) break;
    total = get_int64_at(page, "/total");
    offset += std::ssize(consumer_list->get_array());
    for (const auto& item : consumer_list->get_array()) {
      const auto* consumer_info = item.if_object();
      if (consumer_info == nullptr || get_string_at(*consumer_info, "/config/durable_name").empty()) continue;
      consumers.push_back({get_filter_subjects(*consumer_info), get_start_time(*consumer_info),
                           get_int64_at(*consumer_info, "/ack_floor/stream_seq"),
                           get_int64_at(*consumer_info, "/delivered/stream_seq")});
    }
  }
  return consumers;
}

Result<std::vector<DeliveryRef>> JetStreamAckTracker::fetch_consumed() {
  std::vector<DeliveryRef> delivery_refs;
  const auto info = WB_TRY(stream_.call_api("STREAM.INFO", {{"subjects_filter", ">"}}));
  const auto* subjects = find_value_at(info, "/state/subjects");
  if (subjects == nullptr || !subjects->is_object()) return delivery_refs;
  const auto consumers = WB_TRY(list_durable_consumers());
  for (const auto& subject : subjects->get_object())
    WB_TRY(collect_acknowledged(subject.key(), consumers, delivery_refs));
  return delivery_refs;
}

Status JetStreamAckTracker::collect_acknowledged(const std::string& subject,
                                                 const std::vector<ConsumerState>& consumers,
                                                 std::vector<DeliveryRef>& delivery_refs) {
  std::optional<Time> earliest_start;
  auto ack_floor = std::numeric_limits<std::int64_t>::max();
  for (const auto& consumer : consumers) {
    const auto matches_subject = [&](const std::string& filter) { return matches_pattern(filter, subject); };
    if (!consumer.filters.empty() && std::ranges::none_of(consumer.filters, matches_subject)) continue;
    earliest_start = std::min(earliest_start.value_or(consumer.starts_at), consumer.starts_at);
    ack_floor = std::min(ack_floor, consumer.acknowledged_sequence);
  }
  if (!earliest_start || ack_floor == collected_sequences_[subject]) return {};
  json::object config{{"filter_subject", subject}};
  if (*earliest_start != Time()) {
    config["deliver_policy"] = "by_start_time";
    config["opt_start_time"] = format_time(std::chrono::ceil<Duration>(*earliest_start));
  }
  const auto max_ref_count = delivery_refs.size() + limits::max_pull_messages;
  WB_TRY(read_headers(std::move(config), [&](const std::vector<StoredMessage>& page) {
    for (const auto& stored : page) {
      if (stored.sequence > ack_floor) return false;
      sequences_to_delete_.push_back(stored.sequence);
      if (stored.delivery_ref) delivery_refs.push_back(*stored.delivery_ref);
    }
    return delivery_refs.size() < max_ref_count;
  }));
  collected_sequences_[subject] = delivery_refs.size() < max_ref_count ? ack_floor : -1;
  return {};
}

// One by one: a purge by subject makes servers before 2.10 skip other subjects' messages for their consumers.
Status JetStreamAckTracker::delete_acknowledged() {
  if (sequences_to_delete_.empty()) return {};
  const auto inbox = make_inbox_subject();
  auto responses = WB_TRY(stream_.connection.subscribe(inbox));
  const auto subject = stream_.make_api_subject("STREAM.MSG.DELETE");
  for (const auto sequence : sequences_to_delete_)
    WB_TRY(stream_.connection.publish(
        {subject, {}, fmt::format(R"({{"seq":{},"no_erase":true}})", sequence), inbox}));
  // An error response means that another node deleted the message first.
  for (const auto deadline = now() + limits::broker_timeout; !sequences_to_delete_.empty();
       sequences_to_delete_.pop_back())
    WB_TRY(responses.wait_for_message(deadline));
  return {};
}

Result<std::int64_t> JetStreamAckTracker::count_messages() {
  return get_int64_at(WB_TRY(stream_.call_api("STREAM.INFO")), "/state/messages");
}

Status JetStreamAckTracker::list_messages(
    const std::function<Status(const std::vector<DeliveryRef>&)>& visit_page) {
  collected_sequences_.clear();
  WB_TRY(advance_past_consumers());
  return read_headers({}, [&](const std::vector<StoredMessage>& stored) -> Result<bool> {
    std::vector<DeliveryRef> delivery_refs;
    for (const auto& stored_message : stored) {
      if (stored_message.delivery_ref) delivery_refs.push_back(*stored_message.delivery_ref);
    }
    WB_TRY(visit_page(delivery_refs));
    return true;
  });
}

Status JetStreamAckTracker::advance_past_consumers() {
  std::int64_t max_delivered_sequence = 0;
  for (const auto& consumer : WB_TRY(list_durable_consumers()))
    max_delivered_sequence = std::max(max_delivered_sequence, consumer.delivered_sequence);
  for (auto last_sequence = get_int64_at(WB_TRY(stream_.call_api("STREAM.INFO")), "/state/last_seq");
       last_sequence < max_delivered_sequence;) {
    const auto publish_response =
        WB_TRY(stream_.connection.send_request(stream_.make_internal_subject("filler"), ""));
    last_sequence = get_int64_at(WB_TRY(parse_api_response(publish_response)), "/seq");
    WB_TRY(stream_.call_api("STREAM.MSG.DELETE", {{"seq", last_sequence}, {"no_erase", true}}));
  }
  return {};
}

Status JetStreamAckTracker::read_headers(json::object config, const PageVisitor& visit) {
  config["ack_policy"] = "none";
  config["headers_only"] = true;
  config["mem_storage"] = true;
  config["num_replicas"] = 1;
  config["inactive_threshold"] = to_nanoseconds(limits::broker_timeout);
  const auto reader =
      WB_TRY(stream_.call_api("CONSUMER.CREATE", {{"stream_name", stream_.name}, {"config", config}}));
  const auto name = get_string_at(reader, "/name");
  const auto inbox = make_inbox_subject();
  auto replies = WB_TRY(stream_.connection.subscribe(inbox));
  for (auto remaining_count = get_int64_at(reader, "/num_pending"); remaining_count > 0;
       remaining_count -= page_size) {
    const auto batch_size = std::min(remaining_count, page_size);
    WB_TRY(stream_.connection.publish({stream_.make_api_subject("CONSUMER.MSG.NEXT", name),
                                       {},
                                       fmt::format(R"({{"batch":{},"no_wait":true}})", batch_size),
                                       inbox}));
    std::vector<StoredMessage> page;
    for (const auto deadline = now() + limits::broker_timeout; std::ssize(page) < batch_size;) {
      const auto message = WB_TRY(replies.wait_for_message(deadline));
      const auto metadata = MessageMetadata::parse(message);
      if (!metadata) break;
      page.push_back({metadata->sequence, parse_delivery_ref(message.headers)});
    }
    if (!WB_TRY(visit(page)) || std::ssize(page) < batch_size) break;
  }
  WB_TRY(stream_.call_api("CONSUMER.DELETE", {}, name));
  return {};
}

}  // namespace waybill::nats
