#pragma once

#include "gateway/engine/monitoring/certificates.hpp"
#include "gateway/interfaces/audit.hpp"
#include "gateway/interfaces/cluster.hpp"
#include "gateway/interfaces/listeners.hpp"
#include "gateway/interfaces/monitoring.hpp"

// Prometheus metrics.
namespace waybill::engine {

// The values that are read for each scrape. The first three are nullopt while the database is unavailable.
struct GaugeSnapshot {
  std::optional<std::vector<Listener>> listeners;
  std::optional<std::vector<QueuedJobs>> queues;
  std::optional<std::vector<ClusterMember>> nodes;
  std::vector<ConfiguredCertificate> certificates;
  std::optional<Time> last_checkpoint_at;
  NameHistory partner_names;
};

// This node's counters. Thread-safe.
class Metrics : NonCopyable {
 public:
  Metrics();
  ~Metrics() override;

  void record_counts(const CommitReport& report);
  void record_counts(const RetentionCounts& retention_counts);
  void record_alert(const std::string& channel, bool was_sent);
  // In Prometheus's text format.
  std::string render(GaugeSnapshot snapshot) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace waybill::engine
