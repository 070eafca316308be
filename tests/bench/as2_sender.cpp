#include "tests/bench/as2_sender.hpp"

#include "gateway/base/strings.hpp"
#include "protocols/as2/mdn.hpp"
#include "tests/bench/measure.hpp"
#include "transports/files/payload_store.hpp"

namespace waybill::bench {

As2Target make_as2_target(const PartyFiles& from, const PartyFiles& to) {
  return {to.get_public_url() + "/as2", from.name(),         to.name(),
          from.get_certificate_path(),  from.get_key_path(), to.get_certificate_path()};
}

As2Sender::As2Sender(As2Target target)
    : target_(std::move(target)),
      connection_(target_.url),
      store_(value_or_throw(files::open_payload_store(temp_directory_.path))),
      local_identity_(value_or_throw(
          cms::Identity::from_pem(read_text_file(target_.certificate), read_text_file(target_.key)))),
      server_certificate_(
          value_or_throw(cms::Certificate::from_pem(read_text_file(target_.server_certificate)))) {}

As2Message As2Sender::package_message(const Stream& document) const {
  const auto name = Id::make().text();
  const mime::Document order{value_or_throw(store_->write_blob(*document.open())), "application/xml",
                             name + ".xml"};
  const auto packaged = value_or_throw(
      smime::pack_message(order, {}, SmimeOptions{}, {local_identity_, server_certificate_}, now(), *store_));
  const auto body = value_or_throw(
      store_->write_blob(*value_or_throw(smime::get_wire_body(packaged.stored_message)).open()));

  As2Message message{"<" + name + "@bench>", packaged.mic};
  const as2::MdnRequest mdn_request{.signature_requested = true, .digest_spelling = "sha256"};
  auto headers = as2::format_as2_headers({target_.from, target_.to, message.id, mdn_request}, now());
  headers.set_all(packaged.stored_message.headers);
  message.request_prefix =
      connection_.format_request_header("POST", connection_.get_target(), headers, body.size());
  if (const auto in_memory_body = body.get_storage().get_inline_bytes()) {
    message.request_prefix += *in_memory_body;
  } else {
    // Sync now, so that write-back does not overlap the measurement.
    value_or_throw(body.get_storage().sync());
    message.body_stream = body.to_stream();
  }
  return message;
}

void As2Sender::check_mdn(const As2Message& message, const HttpResponse& response) const {
  if (response.status / 100 != 2)
    check(false, "HTTP " + std::to_string(response.status) + ": " + quote(response.body));
  ViewSource body(response.body);
  const smime::UnpackingKeys keys{{}, {{server_certificate_, Time::max()}}, target_.to};
  const SecurityRequirements signed_only{.signature = true, .encryption = false};
  const auto unpacked = value_or_throw(
      smime::unpack_message(response.headers, body, keys, signed_only, Digest::sha256, now(), *store_));
  const auto mdn = value_or_throw(as2::parse_mdn(unpacked));
  check(mdn.is_delivered, "a negative receipt: " + mdn.disposition);
  check(as2::strip_angle_brackets(mdn.original_message_id) == as2::strip_angle_brackets(message.id),
        "a receipt names another message");
  check(mdn.mic == message.mic, "a receipt has the wrong MIC");
}

}  // namespace waybill::bench
