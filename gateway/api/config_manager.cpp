#include "gateway/api/config_manager.hpp"

#include <spdlog/spdlog.h>

#include "gateway/api/limits.hpp"
#include "gateway/config/renames.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/messaging/listener_admin.hpp"
#include "gateway/engine/removed_agreements.hpp"
#include "gateway/engine/trading_index.hpp"

namespace waybill::api {
namespace {

constexpr std::size_t max_listed_conflicts = 20;

std::vector<std::string> truncate_list(std::vector<std::string> items, std::size_t max_count) {
  if (const auto count = items.size(); count > max_count) {
    items.resize(max_count);
    items.push_back(fmt::format("and {} more", count - max_count));
  }
  return items;
}

}  // namespace

Result<std::unique_ptr<ConfigManager>> ConfigManager::start(RevisionStore& revisions, const Vault& vault,
                                                            engine::Engine& engine) {
  auto manager = std::make_unique<ConfigManager>(revisions, vault, engine);
  WB_TRY(manager->load_latest_revision());
  manager->refresh_task_.emplace([self = manager.get()] {
    const std::scoped_lock lock(self->mutex_);
    const auto status = self->load_latest_revision();
    if (!status && !status.error().retry) spdlog::error("{}", status.error().message);
    return std::chrono::seconds(1);
  });
  engine.context.cluster.set_newer_revision_handler([self = manager.get()] { self->refresh_task_->wake(); });
  return manager;
}

ConfigManager::~ConfigManager() { context_.cluster.set_newer_revision_handler({}); }

Result<ApplyResult> ConfigManager::apply(std::string_view text, const ApplyOptions& options) {
  const std::scoped_lock lock(mutex_);
  WB_TRY(load_latest_revision());
  WB_TRY(check_base_revision(options));
  auto next = read_document(text, secrets_);
  auto diagnostics =
      next ? config::assign_storage_names(context_.get_trading_index()->get_config(), next->trading)
           : std::move(next.error());
  if (!diagnostics.empty())
    return ApplyResult{.revision = revision_number_, .diagnostics = std::move(diagnostics)};
  return apply_document(std::move(*next), options);
}

Result<ApplyResult> ConfigManager::restore(const Revision& previous, const ApplyOptions& options) {
  const auto secrets = WB_TRY(decrypt_secrets(previous));
  const std::scoped_lock lock(mutex_);
  WB_TRY(load_latest_revision());
  WB_TRY(check_base_revision(options));
  auto next = read_document(previous.document, secrets);
  if (!next) return ApplyResult{.revision = revision_number_, .diagnostics = std::move(next.error())};
  config::load_name_history(previous.name_history, next->trading);
  config::merge_name_history(context_.get_trading_index()->get_config(), next->trading);
  return apply_document(std::move(*next), options);
}

Status ConfigManager::check_base_revision(const ApplyOptions& options) const {
  if (!options.base_revision || *options.base_revision == revision_number_) return {};
  return fail(Code::conflict, fmt::format("this change was made to revision {}, and somebody has since "
                                          "stored revision {}; make it again to that",
                                          *options.base_revision, revision_number_.load()));
}

config::Validated<config::TradingDocument> ConfigManager::read_document(
    std::string_view text, const config::Secrets& secrets) const {
  const config::SecretResolver secret_resolver{
      [&](std::string_view secret) { return vault_.compute_fingerprint(secret); }, &secrets};
  return config::read_trading(text, secret_resolver, {engine::check_schema, engine::load_pgp_key});
}

Result<ApplyResult> ConfigManager::apply_document(config::TradingDocument next, const ApplyOptions& options) {
  ApplyResult result{.revision = revision_number_, .changes = config::diff_trading(json_, next.json)};
  if (result.changes.empty()) {
    if (options.is_from_file && !options.dry_run) WB_TRY(revisions_.mark_from_file(revision_number_));
    return result;
  }
  const auto removed =
      engine::find_removed_agreements(context_.get_trading_index()->get_config(), next.trading);
  std::optional<Error> overwrite_conflict;
  std::optional<Error> open_work_conflict;
  if (options.is_from_file && !options.force)
    overwrite_conflict = WB_TRY(find_overwrite_conflict(next, options));
  if (!options.discard) open_work_conflict = WB_TRY(find_open_work_conflict(removed));
  for (const auto& conflict : {overwrite_conflict, open_work_conflict}) {
    if (conflict && !options.dry_run) return std::unexpected(*conflict);
    if (conflict) result.warnings.push_back(conflict->message);
  }
  if (options.dry_run) return result;

  WB_TRY(store_revision(next, result.changes, options));
  activate_revision(revision_number_ + 1, std::move(next));
  wait_for_other_nodes();
  // Only now is it certain that no node adds work to the removed agreements.
  if (options.discard) {
    const auto open_work = WB_TRY(revisions_.find_open_work(removed));
    WB_TRY(engine::discard_open_work(context_, open_work));
  }
  result.revision = revision_number_;
  result.is_stored = true;
  return result;
}

Result<std::optional<Error>> ConfigManager::find_overwrite_conflict(const config::TradingDocument& next,
                                                                    const ApplyOptions& options) {
  const auto baseline_number = WB_TRY(revisions_.find_file_baseline(options.export_digest));
  if (baseline_number >= revision_number_) return std::nullopt;
  const auto baseline = WB_TRY(revisions_.load_at_or_before(baseline_number));
  const auto translate = [&](const std::string& json, const TradingConfig& trading) {
    return config::translate_party_names(json, config::serialize_name_history(trading), next.trading);
  };
  const auto overwritten = config::find_overwritten_changes(
      config::translate_party_names(baseline.document, baseline.name_history, next.trading),
      translate(json_, context_.get_trading_index()->get_config()), translate(next.json, next.trading));
  if (overwritten.empty()) return std::nullopt;
  return Error{
      Code::conflict,
      fmt::format("this file would overwrite changes made in the console or the API after revision {}: {}. "
                  "Add them to the file, or start from `waybill export`, or overwrite them with --force",
                  baseline_number, join(truncate_list(overwritten, max_listed_conflicts), "; "))};
}

Result<std::optional<Error>> ConfigManager::find_open_work_conflict(
    const std::vector<AgreementKey>& removed) {
  std::map<AgreementKey, std::size_t> counts;
  const auto open_work = WB_TRY(revisions_.find_open_work(removed));
  for (const auto& work : open_work) ++counts[work.agreement];
  if (counts.empty()) return std::nullopt;
  const auto trading_index = context_.get_trading_index();
  std::vector<std::string> descriptions;
  descriptions.reserve(counts.size());
  for (const auto& [key, count] : counts) {
    descriptions.push_back(fmt::format(
        "the {} agreement between {} and {}, which has {} unfinished conversation{}", key.standard,
        trading_index->get_config().host_names.get_name(key.host),
        trading_index->get_config().partner_names.get_name(key.partner), count, count == 1 ? "" : "s"));
  }
  return Error{
      Code::backlog_held,
      fmt::format(
          "this change removes {}. Let that work finish, or give it up with --discard (discard=true). "
          "To rename a host or partner, use renamed_from",
          join(truncate_list(descriptions, max_listed_conflicts), "; "))};
}

Result<std::string> ConfigManager::get_document() {
  const std::scoped_lock lock(mutex_);
  WB_TRY(load_latest_revision());
  return json_;
}

Result<config::Secrets> ConfigManager::decrypt_secrets(const Revision& stored_revision) const {
  config::Secrets secrets;
  for (const auto& [reference, ciphertext] : stored_revision.encrypted_secrets) {
    auto secret = vault_.decrypt(ciphertext);
    if (!secret)
      return fail(Code::configuration,
                  "the secrets in the database were encrypted with another key; restore the key_file that "
                  "belongs to it");
    secrets[reference] = std::move(*secret);
  }
  return secrets;
}

Status ConfigManager::load_latest_revision() {
  if (WB_TRY(revisions_.get_latest_number()) == revision_number_) return {};
  const auto latest = WB_TRY(revisions_.load_latest());
  const auto secrets = WB_TRY(decrypt_secrets(latest));
  auto restored = config::restore_trading(latest.document, secrets);
  if (!restored)
    return fail(Code::configuration,
                "the stored trading configuration cannot be read: " + restored.error().front().format());
  config::load_name_history(latest.name_history, restored->trading);
  activate_revision(latest.number, std::move(*restored));
  return {};
}

Status ConfigManager::store_revision(const config::TradingDocument& next, std::vector<std::string> changes,
                                     const ApplyOptions& options) {
  Revision new_revision{.number = revision_number_ + 1,
                        .document = next.json,
                        .author = options.author,
                        .changes = truncate_list(std::move(changes), bounds::max_revision_changes),
                        .name_history = config::serialize_name_history(next.trading),
                        .is_from_file = options.is_from_file};
  for (const auto& [reference, secret] : next.secrets) {
    auto ciphertext = WB_TRY(vault_.encrypt(secret));
    new_revision.encrypted_secrets[reference] = std::move(ciphertext);
  }
  std::vector<ListenerSpec> listeners;
  std::set<std::string> configured_names;
  for (const auto& spec : next.trading.listeners) {
    listeners.push_back(engine::normalize_listener_spec(spec, context_.policy.installation));
    configured_names.insert(spec.name);
  }
  auto removed = WB_TRY(context_.listeners.list());
  std::erase_if(removed, [&](const Listener& listener) {
    return !listener.is_configured || configured_names.contains(listener.name);
  });
  auto add_status = revisions_.add(new_revision, listeners);
  // Backlogs are discarded only if they are the sole reason why the revision was rejected.
  if (!add_status && options.discard && add_status.error().code == Code::backlog_held) {
    for (const auto& listener : removed) WB_TRY(engine::discard_backlog(context_, listener));
    add_status = revisions_.add(new_revision, listeners);
  }
  WB_TRY(add_status);
  for (const auto& listener : removed) engine_.cancel_waiters(listener.id);
  return {};
}

// Otherwise another node could reject a message for a partner that was just added.
void ConfigManager::wait_for_other_nodes() const {
  constexpr std::chrono::seconds propagation_timeout{10};
  const auto has_revision = [this](const ClusterMember& node) { return node.revision >= revision_number_; };
  for (const auto& node : context_.cluster.wait_for_peers(has_revision, propagation_timeout)
                              .value_or(std::vector<ClusterMember>()))
    spdlog::warn("the node {} still has trading configuration {}", escape_unprintable(node.name),
                 node.revision);
}

void ConfigManager::activate_revision(std::int64_t number, config::TradingDocument next) {
  spdlog::info("trading configuration {}: {} partners, {} agreements", number, next.trading.partners.size(),
               next.trading.agreements.size());
  context_.set_trading_config(std::move(next.trading));
  json_ = std::move(next.json);
  secrets_ = std::move(next.secrets);
  revision_number_ = number;
  context_.cluster.set_revision(number);
}

}  // namespace waybill::api
