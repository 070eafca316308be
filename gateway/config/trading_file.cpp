#include "gateway/config/trading_file.hpp"

#include <boost/json/serialize.hpp>

#include "gateway/config/limits.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

Reader::SectionCallback make_trading_callback(TradingConfig& trading) {
  return [&trading](Reader& reader) {
    read_parties(reader, trading);
    read_agreements(reader, trading);
    read_listeners(reader, trading);
  };
}

std::unexpected<std::vector<Diagnostic>> make_too_large_error(const ReaderContext& context) {
  return std::unexpected(
      std::vector{Diagnostic{.file = context.file,
                             .message = "the configuration is larger than " +
                                        std::to_string(limits::max_trading_config_bytes / limits::mib) +
                                        " MiB with its certificates and schemas",
                             .remedy = "spread the partners over several installations"}});
}

Validated<std::string> serialize_canonical(const boost::json::object& canonical,
                                           const ReaderContext& context) {
  auto json = boost::json::serialize(canonical);
  if (json.size() > limits::max_trading_config_bytes) return make_too_large_error(context);
  return json;
}

Validated<TradingDocument> read_document(std::string_view text, ReaderContext& context) {
  if (text.size() > limits::max_trading_config_bytes) return make_too_large_error(context);
  TradingDocument document;
  const auto canonical = WB_TRY(Reader::read(text, context, make_trading_callback(document.trading)));
  document.json = WB_TRY(serialize_canonical(canonical, context));
  document.secrets = std::move(context.secrets);
  return document;
}

}  // namespace

Validated<std::string> bundle_trading(const std::filesystem::path& file, const ExternalValidators& checks) {
  ReaderContext context{.checks = checks};
  TradingConfig trading;
  const auto canonical = WB_TRY(Reader::read(file, context, make_trading_callback(trading)));
  return serialize_canonical(canonical, context);
}

Validated<TradingDocument> read_trading(std::string_view text, const SecretResolver& secret_resolver,
                                        const ExternalValidators& checks) {
  ReaderContext context{.secret_resolver = &secret_resolver, .checks = checks};
  return read_document(text, context);
}

Validated<TradingDocument> restore_trading(std::string_view json, const Secrets& secrets) {
  const SecretResolver secret_resolver{.known_secrets = &secrets};
  ReaderContext context{.is_stored_revision = true, .secret_resolver = &secret_resolver};
  return read_document(json, context);
}

}  // namespace waybill::config
