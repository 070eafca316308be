#include "gateway/cli/commands/certificate_file.hpp"

#include "gateway/base/limits.hpp"
#include "gateway/config/files.hpp"
#include "gateway/config/pki/certificates.hpp"

namespace waybill::cli {

Result<cms::Certificate> load_certificate_file(const std::string& file, const std::string& password) {
  const auto bytes = config::read_file(file, limits::mib);
  const auto chain = bytes ? config::load_chain(*bytes, password) : std::unexpected(bytes.error());
  if (!chain) return fail(Code::bad_request, quote(file) + ": " + chain.error().message);
  return cms::Certificate::from_pem(chain->pem.front());
}

}  // namespace waybill::cli
