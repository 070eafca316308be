#include "transports/http/tls.hpp"

#include <openssl/err.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <system_error>

namespace waybill::http {
namespace {

// For TLS 1.2 clients without tickets. Each may hold a client certificate.
constexpr long max_cached_sessions = 1024;

std::unexpected<Error> make_tls_file_error(std::string_view file_kind, const std::filesystem::path& file,
                                           std::string_view expected_format) {
  const auto error = ERR_peek_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(error);
  const auto description =
      ERR_SYSTEM_ERROR(error)
          ? std::generic_category().message(ERR_GET_REASON(error))
          : fmt::format("{}; it must be {}", reason ? reason : "unreadable", expected_format);
  return fail(Code::configuration,
              fmt::format("cannot use the TLS {} {}: {}", file_kind, file.string(), description));
}

void set_tls_policy(SSL_CTX* context, bool request_client_certificates) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Forward secrecy always; CBC last, for the older Java that many AS2 products run on.
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:!AESCCM");
  SSL_CTX_set_ciphersuites(context,
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  // HTTP framing detects a truncated body, so a missing close_notify is harmless.
  SSL_CTX_set_options(
      context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_num_tickets(context, 1);
  SSL_CTX_sess_set_cache_size(context, max_cached_sessions);
  constexpr std::array<unsigned char, 1> session_id_context{1};
  SSL_CTX_set_session_id_context(context, session_id_context.data(), session_id_context.size());
  // Otherwise an encrypted key would prompt on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (request_client_certificates) {
    // The handshake still proves that the client has the private key. The handler decides whether to trust
    // the certificate.
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  }
}

}  // namespace

Result<TlsIdentity> TlsIdentity::load(const TlsFiles& files, bool request_client_certificates) {
  TlsIdentity identity(files, request_client_certificates);
  WB_TRY(identity.reload());
  return identity;
}

TlsIdentity::FileVersions TlsIdentity::read_file_versions() const {
  const auto read_file_version = [](const std::filesystem::path& file) -> FileVersions::value_type {
    struct stat file_stat{};
    if (::stat(file.c_str(), &file_stat) != 0) return {};
    return {static_cast<std::int64_t>(file_stat.st_ino), file_stat.st_size, file_stat.st_ctim.tv_sec,
            file_stat.st_ctim.tv_nsec};
  };
  return {read_file_version(files_.certificate), read_file_version(files_.key)};
}

Status TlsIdentity::reload() {
  // Read before loading, so that a change made during loading triggers another reload.
  file_versions_ = read_file_versions();
  ERR_clear_error();
  Context context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) throw std::bad_alloc();
  set_tls_policy(context.get(), request_client_certificates_);
  if (SSL_CTX_use_certificate_chain_file(context.get(), files_.certificate.c_str()) != 1) {
    return make_tls_file_error("certificate", files_.certificate,
                               "PEM, with the server's own certificate first");
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), files_.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return make_tls_file_error("key", files_.key, "the certificate's key, in PEM without a password");
  }
  context_ = std::move(context);
  return {};
}

TlsSession TlsIdentity::start_session(int socket) {
  if (read_file_versions() != file_versions_) {
    if (const auto reload_status = reload()) {
      spdlog::info("loaded the new TLS certificate {}", files_.certificate.string());
    } else {
      spdlog::warn("keeping the previous TLS certificate: {}", reload_status.error().message);
    }
  }
  TlsSession session(SSL_new(context_.get()));
  if (!session || SSL_set_fd(session.get(), socket) != 1) throw std::bad_alloc();
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace waybill::http
