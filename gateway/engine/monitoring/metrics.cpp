#include "gateway/engine/monitoring/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <ranges>

namespace waybill::engine {
namespace {

using prometheus::Registry;
template <typename Metric>
using Family = prometheus::Family<Metric>;

// Bounds label cardinality: the number of listeners, partners and certificates is unlimited.
constexpr std::size_t max_named_series = 100;
constexpr const char* overflow_series_label = "(others)";

Family<prometheus::Counter>& register_counter(Registry& registry, const std::string& name, const char* help) {
  return prometheus::BuildCounter().Name("waybill_" + name).Help(help).Register(registry);
}

Family<prometheus::Gauge>& register_gauge(Registry& registry, const std::string& name, const char* help) {
  return prometheus::BuildGauge().Name("waybill_" + name).Help(help).Register(registry);
}

prometheus::Histogram& register_histogram(Registry& registry, const std::string& name, const char* help,
                                          const prometheus::Histogram::BucketBoundaries& buckets) {
  return prometheus::BuildHistogram().Name("waybill_" + name).Help(help).Register(registry).Add({}, buckets);
}

double to_fractional_seconds(Time::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

void add_listener_gauges(Registry& registry, std::vector<Listener>& listeners) {
  auto& backlog =
      register_gauge(registry, "listener_backlog_messages", "Messages that a listener has not confirmed.");
  auto& parked =
      register_gauge(registry, "listener_parked_messages", "Messages that a listener rejected too often.");
  auto& unclaimed =
      register_gauge(registry, "unclaimed_messages", "Messages that no listener matches.").Add({});
  std::ranges::sort(listeners, {}, [](const Listener& entry) {
    return std::pair(-entry.backlog_count - entry.parked_count, entry.id);
  });
  std::size_t series_count = 0;
  for (const auto& listener : listeners) {
    if (listener.kind == ListenerKind::unclaimed)
      unclaimed.Increment(static_cast<double>(listener.backlog_count));
    if (listener.kind != ListenerKind::certified && listener.kind != ListenerKind::tap) continue;
    const prometheus::Labels labels{
        {"listener", series_count++ < max_named_series ? listener.name : overflow_series_label}};
    backlog.Add(labels).Increment(static_cast<double>(listener.backlog_count));
    parked.Add(labels).Increment(static_cast<double>(listener.parked_count));
  }
}

void add_queue_gauges(Registry& registry, const std::vector<QueuedJobs>& queues,
                      const NameHistory& partner_names) {
  auto& queued =
      register_gauge(registry, "outbox_jobs", "Documents and receipts that wait to go to a partner.");
  queued.Add({{"partner", overflow_series_label}});
  std::size_t series_count = 0;
  for (const auto& [queue_name, count] : queues) {
    const auto partner = partner_names.get_name(queue_name.substr(0, queue_name.find('/')));
    queued.Add({{"partner", series_count++ < max_named_series ? partner : overflow_series_label}})
        .Increment(static_cast<double>(count));
  }
}

void add_node_gauges(Registry& registry, const std::vector<ClusterMember>& members) {
  auto& nodes = register_gauge(registry, "nodes", "The nodes of the cluster.");
  for (const auto* state : get_enum_names(NodeState{})) nodes.Add({{"state", state}});
  for (const auto& member : members) nodes.Add({{"state", std::string(to_string(member.state))}}).Increment();
}

void add_certificate_gauges(Registry& registry, const std::vector<ConfiguredCertificate>& certificates) {
  auto& expiry = register_gauge(registry, "certificate_expiry_timestamp_seconds",
                                "When a certificate that has no successor expires.");
  const auto has_no_successor = [](const ConfiguredCertificate& entry) { return !entry.has_successor; };
  for (const auto& entry :
       certificates | std::views::filter(has_no_successor) | std::views::take(max_named_series)) {
    auto& series = expiry.Add({{"use", std::string(to_string(entry.use))}, {"owner", entry.owner}});
    if (series.Value() == 0) series.Set(to_fractional_seconds(entry.expires_at.time_since_epoch()));
  }
}

}  // namespace

struct Metrics::Families {
  // Looking a series up by its labels costs more than the rest of counting.
  struct TrafficCounters {
    prometheus::Counter* started;
    prometheus::Counter* bytes;
    std::map<State, prometheus::Counter*> ended;
  };

  TrafficCounters& get_traffic_counters(const Conversation& conversation) {
    const auto [found, is_new] = traffic.try_emplace({conversation.role, conversation.transport});
    if (!is_new) return found->second;
    prometheus::Labels labels{
        {"role", std::string(to_string(conversation.role))},
        {"transport", conversation.transport.empty() ? "none" : conversation.transport}};
    found->second = {&started.Add(labels), &bytes.Add(labels)};
    for (const auto state : {State::completed, State::failed, State::cancelled}) {
      labels["state"] = to_string(state);
      found->second.ended[state] = &ended.Add(labels);
    }
    return found->second;
  }

  Registry registry;
  Family<prometheus::Counter>& started =
      register_counter(registry, "conversations_started_total", "Conversations begun.");
  Family<prometheus::Counter>& ended =
      register_counter(registry, "conversations_ended_total", "Conversations ended.");
  Family<prometheus::Counter>& bytes =
      register_counter(registry, "request_bytes_total", "The size of their requests.");
  Family<prometheus::Counter>& failures =
      register_counter(registry, "failures_total", "Failed conversations, by statusCode.");
  Family<prometheus::Counter>& events =
      register_counter(registry, "events_total", "Events written to the audit.");
  Family<prometheus::Counter>& removed =
      register_counter(registry, "retention_removed_total", "What retention removed.");
  Family<prometheus::Counter>& alerts =
      register_counter(registry, "alerts_total", "Attempts to send an alert.");
  prometheus::Histogram& conversation_durations = register_histogram(
      registry, "conversation_duration_seconds", "From the start of a conversation to its end.",
      {0.01, 0.05, 0.25, 1, 5, 30, 300, 3600, 86400});
  prometheus::Histogram& commit_durations =
      register_histogram(registry, "commit_duration_seconds", "One group commit.",
                         {0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5});
  std::mutex traffic_mutex;
  std::map<std::pair<Role, std::string>, TrafficCounters> traffic;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  register_gauge(families_->registry, "start_timestamp_seconds", "When this node started.")
      .Add({})
      .SetToCurrentTime();
}

Metrics::~Metrics() = default;

void Metrics::record_counts(const CommitReport& report) {
  auto& families = *families_;
  families.commit_durations.Observe(to_fractional_seconds(report.duration));
  for (const auto& [kind, count] : report.events_by_kind)
    families.events.Add({{"kind", kind}}).Increment(count);
  const std::scoped_lock lock(families.traffic_mutex);
  for (const auto& [conversation, opened, ended] : report.conversation_changes) {
    auto& traffic = families.get_traffic_counters(conversation);
    if (opened) traffic.started->Increment();
    if (opened && conversation.request)
      traffic.bytes->Increment(static_cast<double>(conversation.request->document.content.size));
    if (!ended || !conversation.has_ended()) continue;
    traffic.ended.at(conversation.state)->Increment();
    families.conversation_durations.Observe(
        to_fractional_seconds(conversation.updated_at - conversation.created_at));
    if (conversation.state == State::failed && conversation.outcome)
      families.failures.Add({{"code", std::to_string(std::to_underlying(conversation.outcome->code))}})
          .Increment();
  }
}

void Metrics::record_counts(const RetentionCounts& retention_counts) {
  for (const auto& [category, count] : {std::pair{"records", retention_counts.record_count},
                                        {"payloads", retention_counts.payload_count},
                                        {"stray-files", retention_counts.orphan_file_count}}) {
    families_->removed.Add({{"what", category}}).Increment(static_cast<double>(count));
  }
}

void Metrics::record_alert(const std::string& channel, bool was_sent) {
  families_->alerts.Add({{"channel", channel}, {"outcome", was_sent ? "sent" : "failed"}}).Increment();
}

std::string Metrics::render(GaugeSnapshot snapshot) const {
  Registry gauge_registry;
  register_gauge(gauge_registry, "database_up", "Whether this node reaches the database.")
      .Add({})
      .Set(snapshot.listeners ? 1 : 0);
  if (snapshot.listeners) add_listener_gauges(gauge_registry, *snapshot.listeners);
  if (snapshot.queues) add_queue_gauges(gauge_registry, *snapshot.queues, snapshot.partner_names);
  if (snapshot.nodes) add_node_gauges(gauge_registry, *snapshot.nodes);
  add_certificate_gauges(gauge_registry, snapshot.certificates);
  if (snapshot.last_checkpoint_at) {
    register_gauge(gauge_registry, "audit_sealed_timestamp_seconds", "Up to when the audit is sealed.")
        .Add({})
        .Set(to_fractional_seconds(snapshot.last_checkpoint_at->time_since_epoch()));
  }
  auto metric_families = families_->registry.Collect();
  std::ranges::move(gauge_registry.Collect(), std::back_inserter(metric_families));
  return prometheus::TextSerializer().Serialize(metric_families);
}

}  // namespace waybill::engine
