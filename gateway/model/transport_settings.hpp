#pragma once

#include "gateway/model/trading_config.hpp"

// An agreement's settings for remote directories and mailboxes.
namespace waybill {

// The action when an upload's target name already exists.
enum class IfExistsAction { rename, wait, overwrite, fail };
constexpr auto get_enum_names(IfExistsAction) { return std::array{"rename", "wait", "overwrite", "fail"}; }

// The action on a remote file or mail after it has been committed.
enum class PostProcessAction { leave, move, remove };
constexpr auto get_enum_names(PostProcessAction) { return std::array{"leave", "move", "delete"}; }

struct SshSettings {
  // Each is "TYPE BASE64" or "SHA256:BASE64". The server must have one of them.
  std::vector<std::string> host_keys;
  // The content of the private key file; empty for password authentication.
  std::string key;
  std::string key_password;
};

struct PgpOptions {
  bool sign = true;
  bool encrypt = true;
  bool armor = false;
};

struct FileTransferSettings {
  bool allow_cleartext = false;
  SshSettings ssh;
  // A file is complete once a marker file exists, named as the file plus this suffix.
  std::string marker_suffix;

  // For sending.
  std::string name_mask = "#(FileName)";
  bool use_temporary_name = true;
  IfExistsAction if_exists = IfExistsAction::rename;
  std::optional<PgpOptions> pgp;

  // For receiving.
  std::string pattern = "*";
  Duration min_stable_duration = std::chrono::seconds(60);
  PostProcessAction post_process = PostProcessAction::leave;
  // Relative to the polled directory, without a trailing slash.
  std::string move_to;
  int max_connections = 4;
};

struct MailSettings {
  bool allow_cleartext = false;
  PostProcessAction post_process = PostProcessAction::leave;
  // IMAP mailbox names.
  std::string move_to;
  std::string rejected_mailbox = "Set-aside";
};

// ASCII-armored and without passphrases. The first key is used for signing or encryption.
struct PgpKeys {
  std::vector<std::string> keys;
};

}  // namespace waybill
