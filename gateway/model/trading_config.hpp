#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/base/fields.hpp"
#include "gateway/base/time.hpp"
#include "gateway/model/name_history.hpp"
#include "gateway/model/smime_settings.hpp"

// The trading configuration: trading.yaml after validation. Certificates and keys are PEM text; keys are
// unencrypted.
namespace waybill {

inline constexpr std::string_view any_document_standard = "EZComm";
inline constexpr std::string_view default_operation = "BC/1.0/Notify";

// Settings that are specific to one transport or standard are defined in separate headers.
struct EdiSettings;
struct FileTransferSettings;
struct MailSettings;
struct PgpKeys;
struct Schedule;

struct KeyPair {
  // The key's own certificate first, then any chain.
  std::string certificate;
  std::string key;
};

struct HostKey {
  KeyPair key_pair;
  // The key is used for signing from this time. All keys are used for decryption at any time.
  std::optional<Time> active_from;
};

struct PartnerCertificate {
  std::string certificate;
  // The certificate is used for encryption from this time. All trusted certificates are used for
  // verification.
  std::optional<Time> active_from;
  // The end of the last day on which the certificate is trusted. Overrides its notAfter.
  std::optional<Time> trusted_until;
};

struct Credentials {
  std::string user;
  std::string password;
};

struct EdiIdentity {
  std::string qualifier;
  std::string id;
};

struct Party {
  std::string name;
  // Empty if not configured.
  std::string as2_id;
  std::string email;
  std::optional<EdiIdentity> x12;
  std::optional<EdiIdentity> edifact;
  std::shared_ptr<const PgpKeys> pgp;
  std::string renamed_from;
  // Identifies the party in all stored state: conversations, keys, queues, counters and polls. A rename does
  // not change it.
  std::string storage_name;
};

struct Host : Party {
  std::vector<HostKey> keys;
};

struct Partner : Party {
  std::vector<PartnerCertificate> certificates;
  // Authentication for plain HTTPS: either `credentials` or one of `client_certificates` is sufficient.
  std::optional<Credentials> credentials;
  std::vector<std::string> client_certificates;
  // Outbound messages stay queued while this is set.
  bool is_paused = false;
};

// A remote server that the gateway connects to.
struct Endpoint {
  std::string url;
  // Replaces the system's root certificates.
  std::string trusted_certificates;
  std::optional<Credentials> credentials;
  std::string bearer_token;
  std::optional<KeyPair> client_certificate;
  Fields headers;
  // Empty for a direct connection. Proxy environment variables are ignored.
  std::string proxy;
  // The idle timeout of an established connection.
  Duration timeout = std::chrono::minutes(2);
  // The configuration has `tls: off`, which allows credentials on an unencrypted connection.
  bool tls_off = false;
};

enum class Transport { as2, https, ftp, sftp, email };
constexpr auto get_enum_names(Transport) { return std::array{"as2", "https", "ftp", "sftp", "email"}; }

enum class MdnMode { none, sync, async };
constexpr auto get_enum_names(MdnMode) { return std::array{"none", "sync", "async"}; }

struct RetryPolicy {
  Duration initial_delay = std::chrono::seconds(10);
  Duration max_delay = std::chrono::minutes(15);
  Duration max_retry_duration = std::chrono::hours(24);
};

struct SendSettings {
  Transport transport = Transport::as2;
  Endpoint endpoint;
  SmimeOptions smime;
  MdnMode mdn_mode = MdnMode::sync;
  bool request_signed_mdn = true;
  // The timeout for an asynchronous MDN.
  Duration mdn_timeout = std::chrono::hours(24);
  RetryPolicy retry;
  // The maximum number of concurrent transfers to this partner.
  int max_connections = 8;
  std::shared_ptr<const Schedule> schedule;
  std::shared_ptr<const FileTransferSettings> file_transfer;
  std::shared_ptr<const MailSettings> mail;
};

struct ReceiveSettings {
  Transport transport = Transport::as2;
  SecurityRequirements required_security;
  // Allowed destinations of asynchronous MDNs, in addition to the scheme, host and port of the agreement's
  // send URL.
  std::vector<std::string> allowed_mdn_urls;
  // For the transports that are polled.
  Endpoint endpoint;
  Duration poll_interval = std::chrono::seconds(30);
  std::shared_ptr<const FileTransferSettings> file_transfer;
  std::shared_ptr<const MailSettings> mail;
};

enum class OperationType { notify, sync, async };
constexpr auto get_enum_names(OperationType) { return std::array{"notify", "sync", "async"}; }

struct Operation {
  OperationType type = OperationType::notify;
  // The timeout for the reply.
  Duration timeout{};
  // XSD text for the request and for the reply; empty for no validation.
  std::string request_schema;
  std::string response_schema;
};

struct Agreement {
  std::string host;
  std::string partner;
  std::string standard;
  std::optional<SendSettings> send;
  // At most one for each of as2 and https.
  std::vector<ReceiveSettings> receive;
  // Always contains default_operation.
  std::map<std::string, Operation, std::less<>> operations;
  // The same content with a new id within this window is marked as a duplicate. Zero disables the check.
  Duration duplicate_window = std::chrono::hours(24);
  // Set for the EDI standards.
  std::shared_ptr<const EdiSettings> edi;
};

enum class ListenerKind {
  certified,
  // An observer: receives copies, and neither completes nor delays a conversation.
  tap,
  // Anonymous. Confirms nothing, and loses messages that it does not pull in time.
  reliable,
  // Stores one subject's messages until a certified listener matches them.
  unclaimed,
};
constexpr auto get_enum_names(ListenerKind) {
  return std::array{"certified", "tap", "reliable", "unclaimed"};
}

struct ListenerSpec {
  std::string name;
  std::string subject;
  std::string description;
  ListenerKind kind = ListenerKind::certified;
};

struct TradingConfig {
  std::map<std::string, Host, std::less<>> hosts;
  std::map<std::string, Partner, std::less<>> partners;
  // At most one for each host, partner and standard.
  std::vector<Agreement> agreements;
  std::vector<ListenerSpec> listeners;
  NameHistory host_names;
  NameHistory partner_names;
};

}  // namespace waybill
