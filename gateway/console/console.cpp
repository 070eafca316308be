#include "gateway/console/console.hpp"

#include <algorithm>
#include <array>

namespace waybill::console {
namespace {

using namespace std::string_view_literals;

struct Asset {
  std::string_view path;
  std::string_view content;
};

constexpr std::array assets{
#include "assets.inc"
};

// Trusted Types prevent scripts from turning a string into markup.
constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

const char* get_content_type(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

HttpResponse make_asset_response(const Asset& asset) {
  return {200,
          {{"Content-Type", get_content_type(asset.path)},
           {"Content-Security-Policy", content_security_policy},
           {"X-Content-Type-Options", "nosniff"},
           {"Referrer-Policy", "same-origin"},
           {"Cross-Origin-Opener-Policy", "same-origin"},
           {"Cache-Control", "no-cache"}},
          {asset.content.size(), [&asset] { return std::make_unique<ViewSource>(asset.content); }}};
}

}  // namespace

HttpHandler make_console_handler(HttpHandler api_handler) {
  return [api_handler = std::move(api_handler)](const HttpRequest& request,
                                                const std::shared_ptr<ResponseWriter>& responder) {
    const auto* asset =
        std::ranges::find(assets, request.path == "/" ? "/index.html"sv : request.path, &Asset::path);
    if (asset == assets.end() || (request.method != "GET" && request.method != "HEAD"))
      return api_handler(request, responder);
    responder->respond(make_asset_response(*asset));
  };
}

}  // namespace waybill::console
