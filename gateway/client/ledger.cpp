#include "gateway/client/ledger.hpp"

#include <sys/file.h>

#include <cstdio>

#include "gateway/client/json.hpp"
#include "gateway/client/limits.hpp"

namespace waybill::client {
namespace {

Record make_refusal_record(std::uint64_t number, const Error& error) {
  const json::object metadata{{"statusCode", static_cast<int>(error.code)}, {"detail", error.message}};
  return {Record::Kind::refused, number, serialize_json(metadata)};
}

Error parse_refusal_error(const Record& refusal) {
  const auto metadata = parse_object(refusal.metadata).value_or(json::object());
  return {static_cast<Code>(get_integer(metadata, "statusCode")), get_string(metadata, "detail")};
}

std::filesystem::path append_suffix(std::filesystem::path path, const char* suffix) { return path += suffix; }

}  // namespace

Result<std::unique_ptr<Ledger>> Ledger::open(const SenderOptions& options) {
  auto ledger = std::make_unique<Ledger>();
  const bool is_in_memory = options.ledger.empty();
  ledger->is_sync_enabled_ = options.sync && !is_in_memory;
  ledger->capacity_bytes_ =
      options.capacity_bytes.value_or(is_in_memory ? limits::default_memory_ledger_bytes : UINT64_MAX);
  if (is_in_memory) {
    ledger->file_ = WB_TRY(File::create_in_memory());
  } else {
    ledger->file_ = WB_TRY(File::open(options.ledger, O_RDWR | O_CREAT));
    ledger->path_ = std::filesystem::canonical(options.ledger);
    // The lock is a separate file, because compaction replaces the ledger file.
    ledger->lock_file_ = WB_TRY(File::open(append_suffix(ledger->path_, ".lock"), O_RDWR | O_CREAT));
    if (::flock(ledger->lock_file_->descriptor(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return ledger->lock_file_->make_errno_error("lock");
      return fail(Code::conflict, "another sender is using the ledger " + quote(options.ledger.string()));
    }
    // Reopen: the previous lock holder may have replaced the file since it was opened.
    ledger->file_ = WB_TRY(File::open(ledger->path_, O_RDWR));
  }
  WB_TRY(ledger->load());
  return ledger;
}

Status Ledger::load() {
  const auto size = WB_TRY(file_->size());
  std::string first_line(std::min<std::uint64_t>(size, ledger_file_header.size()), '\0');
  WB_TRY(file_->read_at(0, first_line));
  if (!ledger_file_header.starts_with(first_line)) {
    return fail(Code::configuration,
                quote(path_.string()) + " is not a sender's ledger, and is left as it is");
  }
  end_offset_ = ledger_file_header.size();
  if (size >= end_offset_) return replay(size);
  WB_TRY(file_->write(ledger_file_header));
  if (path_.empty()) return {};
  WB_TRY(file_->sync());
  return sync_parent_directory(path_);
}

Status Ledger::replay(std::uint64_t size) {
  while (end_offset_ < size) {
    const auto read_result = WB_TRY(read_record(file_, end_offset_, size, true));
    if (!read_result.record) {
      if (!WB_TRY(has_message_after(*file_, read_result.end_offset, size))) break;
      return fail(Code::integrity,
                  "the ledger " + quote(path_.string()) + " is damaged at byte " +
                      std::to_string(end_offset_) +
                      ", with messages after it; to give those up, truncate it to that size");
    }
    apply(*read_result.record, {end_offset_, read_result.end_offset - end_offset_});
    end_offset_ = read_result.end_offset;
  }
  // The remainder is a torn write, which was never reported to a caller as successful.
  return file_->truncate(end_offset_);
}

void Ledger::apply(const Record& record, FileRange range) {
  using enum Record::Kind;
  if (record.kind == message) {
    messages_[record.number] = range;
    live_bytes_ += range.size;
    last_number_ = std::max(last_number_, record.number);
  }
  const auto it = messages_.find(record.number);
  if (it == messages_.end()) return;
  refusals_.erase(record.number);
  unclaimed_.erase(record.number);
  if (record.kind == refused) {
    refusals_[record.number] = parse_refusal_error(record);
  } else if (record.kind == settled) {
    live_bytes_ -= it->second.size;
    messages_.erase(it);
  } else {
    unclaimed_.insert(record.number);
  }
  changed_.notify_all();
}

Status Ledger::append(const Record& record) {
  WB_TRY(file_status_);
  const auto size = write_record(*file_, record);
  if (!size) {
    file_status_ = file_->truncate(end_offset_);
    return std::unexpected(size.error());
  }
  apply(record, {end_offset_, *size});
  end_offset_ += *size;
  ++appended_count_;
  return {};
}

Status Ledger::append_durably(const Record& record, std::unique_lock<std::mutex>& lock) {
  WB_TRY(append(record));
  if (!is_sync_enabled_) return {};
  const auto append_number = appended_count_;
  lock.unlock();
  const std::scoped_lock sync_lock(sync_mutex_);
  if (synced_count_ >= append_number) return {};
  lock.lock();
  WB_TRY(file_status_);
  const auto covered_count = appended_count_;
  const auto file = file_;
  lock.unlock();
  auto sync_status = file->sync();
  if (sync_status) {
    synced_count_ = covered_count;
  } else {
    lock.lock();
    file_status_ = sync_status;
  }
  return sync_status;
}

Status Ledger::add(const Message& message) {
  auto metadata =
      serialize_json(json::object{{"subject", message.subject}, {"fields", to_json(message.fields)}});
  std::unique_lock lock(mutex_);
  if (live_bytes_ + metadata.size() + message.payload.size > capacity_bytes_) {
    return std::unexpected(Error{Code::backlog_full,
                                 "the sender's ledger has no room for this message within its capacity of " +
                                     std::to_string(capacity_bytes_) + " bytes",
                                 live_bytes_ > 0});
  }
  return append_durably({Record::Kind::message, last_number_ + 1, std::move(metadata), message.payload},
                        lock);
}

std::optional<std::uint64_t> Ledger::claim(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return !unclaimed_.empty(); });
  if (stop.stop_requested()) return std::nullopt;
  return unclaimed_.extract(unclaimed_.begin()).value();
}

Result<Message> Ledger::read(std::uint64_t number) const {
  std::unique_lock lock(mutex_);
  const auto it = messages_.find(number);
  if (it == messages_.end()) return fail(Code::not_found, "the ledger no longer holds that message");
  const auto [offset, size] = it->second;
  const auto file = file_;
  lock.unlock();
  const auto read_result = WB_TRY(read_record(file, offset, offset + size, false));
  if (!read_result.record)
    return fail(Code::integrity, "the ledger " + quote(path_.string()) + " was overwritten");
  const auto metadata = WB_TRY(parse_object(read_result.record->metadata));
  return Message{get_string(metadata, "subject"), get_fields(metadata, "fields"),
                 read_result.record->payload};
}

// settle() and refuse() need no sync: after a crash the message is only published again, with the same
// transactionID.
void Ledger::settle(std::uint64_t number) {
  const std::scoped_lock lock(mutex_);
  const Record record{Record::Kind::settled, number};
  if (!append(record)) apply(record, {});
  compact_if_needed();
}

void Ledger::refuse(std::uint64_t number, const Error& error) {
  const std::scoped_lock lock(mutex_);
  const auto record = make_refusal_record(number, error);
  if (!append(record)) apply(record, {});
}

std::map<std::uint64_t, Error> Ledger::get_refusals() const {
  const std::scoped_lock lock(mutex_);
  return refusals_;
}

Status Ledger::resolve_refusal(Record::Kind kind, std::uint64_t number) {
  std::unique_lock lock(mutex_);
  if (!refusals_.contains(number)) return fail(Code::not_found, "that message is not among the refused");
  return append_durably({kind, number}, lock);
}

Status Ledger::requeue(std::uint64_t number) { return resolve_refusal(Record::Kind::requeued, number); }

Status Ledger::discard(std::uint64_t number) {
  WB_TRY(resolve_refusal(Record::Kind::settled, number));
  const std::scoped_lock lock(mutex_);
  compact_if_needed();
  return {};
}

std::size_t Ledger::get_pending_count(Duration timeout) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::min<Duration>(timeout, limits::max_duration),
                    [&] { return messages_.size() == refusals_.size(); });
  return messages_.size() - refusals_.size();
}

void Ledger::compact_if_needed() {
  const auto garbage_bytes = end_offset_ - live_bytes_;
  if (garbage_bytes < std::max(live_bytes_, limits::min_ledger_garbage_bytes) || !file_status_) return;
  if (failed_compaction_offset_ > 0 && live_bytes_ > 0 && end_offset_ < 2 * failed_compaction_offset_) return;
  failed_compaction_offset_ = compact() ? 0 : end_offset_;
  if (failed_compaction_offset_ > 0 && !path_.empty())
    (void)std::remove(append_suffix(path_, ".new").c_str());
}

Status Ledger::compact() {
  const auto new_path = append_suffix(path_, ".new");
  const auto new_file =
      WB_TRY(path_.empty() ? File::create_in_memory() : File::open(new_path, O_RDWR | O_CREAT | O_TRUNC));
  WB_TRY(new_file->write(ledger_file_header));
  std::uint64_t new_end_offset = ledger_file_header.size();
  auto new_ranges = messages_;
  for (auto& [number, range] : new_ranges) {
    WB_TRY(copy(*make_file_stream(file_, range.offset, range.size).open(), *new_file));
    range.offset = std::exchange(new_end_offset, new_end_offset + range.size);
  }
  for (const auto& [number, error] : refusals_)
    new_end_offset += WB_TRY(write_record(*new_file, make_refusal_record(number, error)));
  if (!path_.empty()) {
    WB_TRY(new_file->sync());
    if (std::rename(new_path.c_str(), path_.c_str()) != 0) return new_file->make_errno_error("rename");
    file_status_ = sync_parent_directory(path_);
  }
  file_ = new_file;
  end_offset_ = new_end_offset;
  messages_ = std::move(new_ranges);
  return {};
}

}  // namespace waybill::client
