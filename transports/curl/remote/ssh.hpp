#pragma once

#include "gateway/model/transport_settings.hpp"
#include "transports/curl/transfer.hpp"

namespace waybill::curl {

// An in-memory file (memfd), for libraries that read only from a path. It is never written to disk.
class MemoryFile : NonCopyable {
 public:
  explicit MemoryFile(std::string_view text);
  ~MemoryFile() override;

  // If the file could not be created, opening this path fails.
  std::string get_path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_;
};

// Makes a transfer accept only the pinned host keys, and use no key, agent or file of the OS user. `settings`
// must outlive it.
class SshLogin : NonCopyable {
 public:
  SshLogin(Transfer& transfer, const Url& url, const SshSettings& settings);

  // The fingerprint of the key that the server presented, if it was rejected.
  const std::string& get_unknown_host_key() const { return unknown_host_key_; }

 private:
  bool verify_host_key(std::string_view host_key);

  const SshSettings& settings_;
  std::optional<MemoryFile> key_;
  std::optional<MemoryFile> known_hosts_;
  std::string unknown_host_key_;
};

}  // namespace waybill::curl
