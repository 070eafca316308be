#include "transports/curl/remote/ssh.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace waybill::curl {
namespace {

std::string encode_base64(const void* bytes, std::size_t size) {
  std::string text((size + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              static_cast<const unsigned char*>(bytes), static_cast<int>(size)));
  return text;
}

// As ssh-keygen -l prints it.
std::string compute_fingerprint(std::string_view key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), digest.data());
  const auto text = encode_base64(digest.data(), digest.size());
  return "SHA256:" + text.substr(0, text.find('='));
}

std::string format_known_hosts_name(const Url& url) {
  const auto colon = url.peer.rfind(':');
  auto host = url.peer.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  return url.peer.ends_with(":22") ? host : '[' + host + ']' + url.peer.substr(colon);
}

}  // namespace

MemoryFile::MemoryFile(std::string_view text) : descriptor_(::memfd_create("waybill", MFD_CLOEXEC)) {
  if (::write(descriptor_, text.data(), text.size()) == std::ssize(text)) return;
  ::close(std::exchange(descriptor_, -1));
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

SshLogin::SshLogin(Transfer& transfer, const Url& url, const SshSettings& settings) : settings_(settings) {
  transfer.set_option(CURLOPT_SSH_HOSTKEYDATA, this);
  transfer.set_option(
      CURLOPT_SSH_HOSTKEYFUNCTION, +[](void* self, int, const char* key, std::size_t size) -> int {
        return static_cast<SshLogin*>(self)->verify_host_key({key, size}) ? CURLKHMATCH_OK
                                                                          : CURLKHMATCH_MISMATCH;
      });
  // Of a server's several keys, libcurl requests the type that it finds in known_hosts. Older versions cannot
  // sign with SHA-2 under RSA, so any other type is preferred.
  const auto full_key = std::ranges::min_element(settings.host_keys, {}, [](const std::string& key) {
    return std::pair(!key.contains(' '), key.starts_with("ssh-rsa"));
  });
  if (full_key != settings.host_keys.end() && full_key->contains(' ')) {
    known_hosts_.emplace(format_known_hosts_name(url) + ' ' + *full_key + '\n');
    transfer.set_option(CURLOPT_SSH_KNOWNHOSTS, known_hosts_->get_path().c_str());
  }
  long methods = CURLSSH_AUTH_PASSWORD | CURLSSH_AUTH_KEYBOARD;
  if (!settings.key.empty()) {
    methods = CURLSSH_AUTH_PUBLICKEY;
    transfer.set_option(CURLOPT_SSH_PRIVATE_KEYFILE, key_.emplace(settings.key).get_path().c_str());
    transfer.set_option(CURLOPT_KEYPASSWD, settings.key_password.c_str());
  }
  transfer.set_option(CURLOPT_SSH_AUTH_TYPES, methods);
}

bool SshLogin::verify_host_key(std::string_view host_key) {
  const auto fingerprint = compute_fingerprint(host_key);
  const auto encoded_key = ' ' + encode_base64(host_key.data(), host_key.size());
  const bool is_pinned = std::ranges::any_of(settings_.host_keys, [&](const std::string& pin) {
    return pin == fingerprint || pin.ends_with(encoded_key);
  });
  if (!is_pinned) unknown_host_key_ = fingerprint;
  return is_pinned;
}

}  // namespace waybill::curl
