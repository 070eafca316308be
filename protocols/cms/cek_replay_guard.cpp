#include "protocols/cms/cek_replay_guard.hpp"

#include "protocols/cms/digest.hpp"
#include "protocols/cms/limits.hpp"

namespace waybill::cms {

class CekReplayGuard::GuardedSource final : public PlaintextSource {
 public:
  GuardedSource(CekReplayGuard& guard, std::unique_ptr<PlaintextSource> inner)
      : guard_(guard), inner_(std::move(inner)) {}

  Result<std::string_view> next() override {
    const auto chunk = WB_TRY(inner_->next());
    if (!chunk.empty()) {
      WB_TRY(hasher_.write(chunk));
      return chunk;
    }
    if (!is_first_use_) {
      // With the IV and the padding flag included, only one ciphertext yields this digest.
      const auto content =
          compute_digest(Digest::sha256, hasher_.finish() + get_iv() + (has_valid_padding() ? '1' : '0'));
      is_first_use_ = guard_.record_first_use(get_key_digest(), content);
    }
    if (!*is_first_use_) return make_decryption_error();
    return chunk;
  }

  bool has_valid_padding() const override { return inner_->has_valid_padding(); }
  std::string get_key_digest() const override { return inner_->get_key_digest(); }
  const std::string& get_iv() const override { return inner_->get_iv(); }

 private:
  CekReplayGuard& guard_;
  std::unique_ptr<PlaintextSource> inner_;
  Hasher hasher_{Digest::sha256};
  std::optional<bool> is_first_use_;
};

void CekReplayGuard::guard_envelope(DecryptedEnvelope& envelope) {
  if (!is_gcm(envelope.cipher))
    envelope.content = std::make_unique<GuardedSource>(*this, std::move(envelope.content));
}

bool CekReplayGuard::record_first_use(const std::string& key, const std::string& content) {
  const std::scoped_lock lock(mutex_);
  if (current_generation_.size() == limits::max_tracked_cek_count)
    previous_generation_ = std::exchange(current_generation_, {});
  const auto previous_entry = previous_generation_.find(key);
  return current_generation_
             .try_emplace(key,
                          previous_entry == previous_generation_.end() ? content : previous_entry->second)
             .first->second == content;
}

}  // namespace waybill::cms
