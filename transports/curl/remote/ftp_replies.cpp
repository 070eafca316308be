#include "transports/curl/remote/ftp_replies.hpp"

#include <algorithm>
#include <initializer_list>

#include "gateway/base/strings.hpp"

namespace waybill::curl {
namespace {

bool contains_any(std::string_view reply, std::initializer_list<std::string_view> phrases) {
  const auto text = to_lowercase(reply);
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.contains(phrase); });
}

bool indicates_wrong_credentials(std::string_view reply) {
  return contains_any(
      reply, {"incorrect", "invalid", "wrong", "authentication fail", "login fail", "bad password",
              "cannot log in", "unknown user", "password rejected", "must use encryption", "anonymous"});
}

}  // namespace

bool indicates_transient_error(std::string_view reply) {
  return contains_any(reply, {"too many", "maximum", " limit", "try again", "try later", "temporarily",
                              " busy", " in use", "another process", " locked", "maintenance",
                              "already logged", "already connected", " quota", "disk full", "no space"});
}

bool is_transient_reply(std::string_view reply, bool is_logged_in) {
  // 522 is a TLS session that was not resumed, 552 a full disk, and 530 after the login an expired session.
  if (reply.starts_with("522") || reply.starts_with("552") || indicates_transient_error(reply)) return true;
  return is_logged_in ? reply.starts_with("530") : !indicates_wrong_credentials(reply);
}

FailureReply classify_reply(std::string_view reply) {
  // 421 can close the session at any time, and does not refer to the command.
  if (reply.starts_with("421") || !(reply.starts_with('4') || reply.starts_with('5')))
    return FailureReply::none;
  if (!reply.starts_with("550") || indicates_transient_error(reply) ||
      contains_any(reply, {"permission", "denied", "not allowed", "not permitted", "forbidden", "privilege",
                           "supported", "implemented", "disabled", "ascii"})) {
    return FailureReply::rejected;
  }
  return contains_any(reply, {"no such file", "not found", "not exist", "n't exist", "cannot find"})
             ? FailureReply::not_found
             : FailureReply::unavailable;
}

bool reports_empty_directory(std::string_view reply) {
  return contains_any(reply, {"no files", "no data sets", "no members", "empty", "no match"});
}

}  // namespace waybill::curl
