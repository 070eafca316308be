#include <algorithm>

#include "gateway/config/sections/sections.hpp"
#include "gateway/model/bridge_settings.hpp"

namespace waybill::config {
namespace {

bool is_tls_broker_url(std::string_view url) {
  return url.starts_with("tls:") || url.starts_with("stomp+ssl:") || url.starts_with("amqps:");
}

// Accepts "scheme://host:port" without a path or query.
Validator make_broker_url_validator(const StringList& schemes) {
  return [validator = make_url_validator(schemes)](std::string_view text) -> Result<std::string> {
    auto url = WB_TRY(validator(text));
    if (url.ends_with('/')) url.pop_back();
    if (url.find_first_of("/?#", url.find("//") + 2) == std::string::npos) return url;
    return make_config_error("a broker's URL has no path or query", "write only its scheme, host and port");
  };
}

bool is_loopback_broker_url(std::string_view url) {
  const auto host = url.substr(url.find("//") + 2);
  return host.starts_with("[::1]") || is_loopback(std::string(host.substr(0, host.find(':'))));
}

void read_broker(Reader& reader, BridgeSettings& bridge, const StringList& schemes) {
  reader.require_key("url", "give the broker's address, starting with " + schemes.front() + "://");
  // read_string_set() sorts its values, so the validator collects the URLs in their original order.
  const Validator add_url = [&](std::string_view text) {
    auto url = make_broker_url_validator(schemes)(text);
    if (url) bridge.urls.push_back(*url);
    return url;
  };
  std::string primary_url;
  StringList failover_urls;
  reader.read_string("url", primary_url, add_url);
  reader.read_string_set("failover", failover_urls, add_url);
  std::string tls;
  reader.read_string("tls", tls, validate_tls_mode);
  read_trusted_roots(reader, "trust", bridge.trusted_certificates);
  reader.read_section("client_certificate",
                      [&](Reader& pair_reader) { bridge.client_certificate = read_key_pair(pair_reader); });
  const bool requires_tls = tls == "required" || !bridge.trusted_certificates.empty() ||
                            bridge.client_certificate || std::ranges::any_of(bridge.urls, is_tls_broker_url);
  for (const auto& url : bridge.urls) {
    if (is_tls_broker_url(url) || (!requires_tls && (tls == "off" || is_loopback_broker_url(url)))) continue;
    reader.report_error("url", "documents and passwords would travel in the clear to " + url,
                        "use " + schemes.front() + (requires_tls ? "://" : "://, or say `tls: off`"));
  }
  reader.allow_keys({"user", "password"});
  if (reader.has_key("user") || reader.has_key("password")) bridge.credentials = read_credentials(reader);
  reader.read_integer("max_message_bytes", bridge.max_message_bytes, 65'536, 64'000'000);
}

void read_nats_bridge(Reader& reader, BridgeSettings& bridge) {
  read_broker(reader, bridge, {"tls", "nats"});
  reader.read_secret("token", bridge.token);
  if (reader.read_path("credentials", bridge.credentials_file)) reader.read_file_contents("credentials");
  reader.read_integer("replicas", bridge.replica_count, 1, 5);
}

void read_destination(Reader& reader, BridgeSettings& bridge) {
  JmsDestination destination;
  reader.read_string("standard", destination.standard, validate_installation_name);
  reader.require_key("suffix", "give one of " + join_enum_names<Suffix>());
  reader.read_enum("suffix", destination.suffix);
  reader.read_string("queue", destination.name, validate_name);
  destination.is_topic = reader.read_string("topic", destination.name, validate_name);
  if (reader.has_key("queue") == reader.has_key("topic"))
    reader.report_error("", "this needs one name", "give `queue` or `topic`");
  if (destination.is_topic && std::ranges::count(inbound_suffixes, destination.suffix) > 0)
    reader.report_error("topic", "a topic would lose what is sent while the gateway is away", "use a queue");
  const auto conflicts_with = [&](const JmsDestination& other) {
    if (other.suffix == destination.suffix && other.standard == destination.standard) return true;
    return other.name == destination.name && other.is_topic == destination.is_topic &&
           std::ranges::count(inbound_suffixes, other.suffix) +
                   std::ranges::count(inbound_suffixes, destination.suffix) >
               0;
  };
  if (std::ranges::any_of(bridge.destinations, conflicts_with))
    reader.report_error("", "an earlier entry has this suffix and standard, or this queue",
                        "give each its own");
  bridge.destinations.push_back(std::move(destination));
}

void read_jms_bridge(Reader& reader, BridgeSettings& bridge) {
  read_broker(reader, bridge, {"amqps", "stomp+ssl", "amqp", "stomp"});
  std::string message_type = bridge.format.name == "raw" ? "bytes" : "text";
  reader.read_string("messages", message_type, make_choice_validator({"bytes", "text"}));
  bridge.use_text_messages = message_type == "text";
  reader.read_duration("time_to_live", bridge.time_to_live);
  reader.read_string("virtual_host", bridge.virtual_host);
  reader.read_list("destinations", [&](Reader& entry_reader) { read_destination(entry_reader, bridge); });
}

void read_directory_bridge(Reader& reader, BridgeSettings& bridge) {
  reader.require_key("path", "name the directory that is to hold outbox and inbox");
  if (reader.read_path("path", bridge.path))
    bridge.path = (bridge.path / "").lexically_normal().parent_path();
  reader.read_duration("steady_for", bridge.min_stable_duration);
}

void read_bridge_format(Reader& reader, BridgeFormat& format) {
  reader.read_string("format", format.name, make_choice_validator({"raw", "map", "xml"}));
  reader.read_string("payload_field", format.payload_field);
  reader.read_string("other_fields", format.other_fields,
                     make_choice_validator({"include", "exclude", "pack"}));
  reader.read_string("packed_field", format.packed_field);
  reader.read_string("field_map", format.field_map);
  for (const auto* key : {"payload_field", "other_fields", "packed_field", "field_map"}) {
    if (format.name == "raw" && reader.has_key(key))
      reader.report_error(key, "the raw format has no use for this", "set `format` to map or xml");
  }
}

void read_bridge(Reader& reader, NodeSettings& settings) {
  BridgeSettings bridge{.subject_prefix = settings.prefix + '.' + settings.installation};
  reader.require_key("kind", "give one of " + join_enum_names<BridgeKind>());
  if (!reader.read_enum("kind", bridge.kind)) return reader.ignore_unknown_keys();
  bridge.name = to_string(bridge.kind);
  reader.read_string("name", bridge.name, validate_name);
  if (std::ranges::any_of(settings.bridges, [&](const auto& other) { return other->name == bridge.name; }))
    reader.report_error("name", "another bridge is called " + quote(bridge.name),
                        "give this one a `name` of its own");
  read_bridge_format(reader, bridge.format);
  StringList directories;
  reader.read_string_set("input_folders", directories, [](std::string_view directory) -> Result<std::string> {
    if (directory.empty()) return make_config_error("the path is empty", "name a directory");
    return std::string(directory);
  });
  for (const auto& directory : directories)
    bridge.input_directories.push_back(*reader.get_context().base_directory / directory);
  if (bridge.kind == BridgeKind::nats) read_nats_bridge(reader, bridge);
  if (bridge.kind == BridgeKind::jms) read_jms_bridge(reader, bridge);
  if (bridge.kind == BridgeKind::directory) read_directory_bridge(reader, bridge);
  settings.bridges.push_back(std::make_shared<BridgeSettings>(std::move(bridge)));
}

}  // namespace

void read_bridges(Reader& reader, NodeSettings& settings) {
  reader.read_list("bridges", [&](Reader& entry_reader) { read_bridge(entry_reader, settings); });
}

}  // namespace waybill::config
