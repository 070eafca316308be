#include "gateway/engine/file_transfer/polled_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/file_transfer/completeness.hpp"
#include "gateway/engine/file_transfer/files.hpp"
#include "gateway/model/file_names.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/pgp/framing.hpp"
#include "protocols/pgp/pgp.hpp"

namespace waybill::engine {
namespace {

InboundMessage make_inbound_message(const PolledFile& file, const std::string& key) {
  const auto& [route, receive_settings] = file.target;
  return {.origin = {&route, receive_settings.transport, key, {{"received", file.description}}},
          .key = key,
          .hashed_document = file.hashed_document,
          .protection = receive_settings.required_security};
}

Status unpack_message(InboundMessage& inbound_message, const PollTarget& target, const Blob& message,
                      BlobStore& store) {
  HashingBlobSink cleartext(store);
  auto protection =
      WB_TRY(pgp::unpack(*message.open(), target.receive_settings.required_security,
                         {target.route.host.pgp.get(), target.route.partner.pgp.get()}, cleartext));
  inbound_message.hashed_document =
      WB_TRY(cleartext.finish(strip_pgp_suffix(inbound_message.hashed_document.document.file_name)));
  inbound_message.origin.events.push_back({"verified", std::move(protection)});
  // Retained as evidence of the sender's identity.
  inbound_message.leg.packaged_content = message.get_ref();
  inbound_message.blobs.push_back(message);
  return {};
}

// The entry with the same URL, or else any whose pattern matches the file, since the URL may have been
// corrected.
std::optional<PollTarget> find_current_target(const TradingIndex& trading_index,
                                              const Conversation& rejected) {
  std::optional<PollTarget> fallback;
  const auto& attributes = rejected.rejection->attributes;
  for (const auto& [source, targets] : group_targets_by_source(trading_index)) {
    for (const auto& target : targets) {
      if (!target.receive_settings.file_transfer || target.route.partner.storage_name != rejected.partner ||
          target.route.host.storage_name != rejected.host ||
          !matches_pattern(rejected.request->document.file_name, *target.receive_settings.file_transfer)) {
        continue;
      }
      if (target.receive_settings.endpoint.url == attributes.get("url")) return target;
      // Another directory's lower requirements must not admit the file.
      if (!fallback || (requires_pgp(target) && !requires_pgp(*fallback))) fallback.emplace(target);
    }
  }
  return fallback;
}

}  // namespace

Status HashingBlobSink::write(std::string_view bytes) {
  WB_TRY(hasher_.write(bytes));
  return writer_->write(bytes);
}

Result<HashedDocument> HashingBlobSink::finish(std::string_view name) {
  auto content = WB_TRY(writer_->finish());
  return HashedDocument{
      {std::move(content), std::string(mime::unknown_content_type), mime::sanitize_file_name(name)},
      to_hex(hasher_.finish())};
}

std::string make_file_key(const PollTarget& target, const std::string& name, const std::string& version,
                          const std::string& sha256) {
  constexpr std::size_t key_bytes = 16;
  const auto& url = target.receive_settings.endpoint.url;
  // Omits the host, whose name may change.
  auto directory = url.substr(std::min(url.find('/', url.find("//") + 2), url.size()));
  if (!directory.ends_with('/')) directory += '/';
  const auto identity = fmt::format("{}{}\n{}\n{}", directory, name, version, sha256);
  return to_hex(cms::compute_digest(Digest::sha256, identity).substr(0, key_bytes));
}

bool requires_pgp(const PollTarget& target) {
  return target.receive_settings.required_security.signature ||
         target.receive_settings.required_security.encryption;
}

Result<std::vector<InboundMessage>> unpack_file(const PolledFile& file, BlobStore& store,
                                                std::uint64_t delivered_bytes) {
  if (!requires_pgp(file.target)) return std::vector{make_inbound_message(file, file.key)};
  const auto& content = file.hashed_document.document.content;
  const auto error_code =
      file.target.receive_settings.required_security.encryption ? Code::decrypt : Code::signature;
  const auto messages = WB_TRY(pgp::split_messages(content, store, error_code));
  std::vector<InboundMessage> inbound_messages;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const auto& message = messages[index];
    if (message.get_ref().offset - content.get_ref().offset + message.size() <= delivered_bytes) continue;
    auto inbound_message =
        make_inbound_message(file, index == 0 ? file.key : fmt::format("{}-{}", file.key, index + 1));
    const auto position = fmt::format("OpenPGP message {} of {}", index + 1, messages.size());
    if (messages.size() > 1) inbound_message.origin.events.front().detail += "; " + position;
    // Each conversation stores a blob of its own.
    const auto stored = messages.size() == 1 ? message : WB_TRY(store.write_blob(*message.open()));
    auto unpack_status = unpack_message(inbound_message, file.target, stored, store);
    if (!unpack_status && messages.size() > 1) unpack_status.error().message.insert(0, position + ": ");
    WB_TRY(unpack_status);
    inbound_messages.push_back(std::move(inbound_message));
  }
  return inbound_messages;
}

Status reject_file(const PollCycle& poll_cycle, const PolledFile& file, const Error& error,
                   bool is_fragment) {
  Fields attributes{{"url", file.target.receive_settings.endpoint.url},
                    {"key", file.key},
                    {"description", file.description}};
  if (is_fragment) attributes.add("fragment", "true");
  return poll_cycle.inbound_service.store_rejected({.origin = make_inbound_message(file, file.key).origin,
                                                    .format = RejectedFormat::polled_file,
                                                    .key = poll_cycle.source + '\n' + file.key,
                                                    .hashed_document = file.hashed_document,
                                                    .attributes = std::move(attributes)},
                                                   error);
}

Result<CommitResult> reprocess_polled_file(Context& context, const InboundService& inbound_service,
                                           const Conversation& rejected, const Blob& content) {
  const auto trading_index = context.get_trading_index();
  const auto target = find_current_target(*trading_index, rejected);
  const auto& document = rejected.request->document;
  if (!target)
    return fail(Code::configuration, "no `receive` entry of this partner takes " + quote(document.file_name));
  const auto& attributes = rejected.rejection->attributes;
  const bool checks_completeness = target->receive_settings.file_transfer->marker_suffix.empty();
  if (attributes.find("fragment") ||
      (checks_completeness && WB_TRY(is_visibly_incomplete(content.to_stream(), document.file_name)))) {
    return fail(Code::truncated,
                quote(document.file_name) + " is incomplete; ask the partner to upload it again");
  }
  const PolledFile file{*target,
                        HashedDocument{{content, document.content_type, document.file_name}, document.sha256},
                        attributes.get("key"), attributes.get("description")};
  std::optional<CommitResult> first_result;
  for (auto& inbound_message : WB_TRY(unpack_file(file, context.blob_store))) {
    inbound_message.origin.resend_of = rejected.id;
    auto committed = WB_TRY(inbound_service.accept(inbound_message));
    if (!first_result || first_result->already_existed) first_result = std::move(committed);
  }
  return std::move(first_result).value();
}

}  // namespace waybill::engine
