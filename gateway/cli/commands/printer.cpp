#include "gateway/cli/commands/printer.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/file.hpp"
#include "gateway/client/json.hpp"
#include "protocols/formats/opaque.hpp"

namespace waybill::cli {
namespace {

std::string escape_payload(std::string_view bytes) {
  std::vector<std::string> lines;
  for (auto line : split(bytes, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    std::vector<std::string> cells;
    for (const auto cell : split(line, '\t')) cells.push_back(escape_unprintable(cell));
    lines.push_back(join(cells, "\t"));
  }
  return join(lines, "\n");
}

}  // namespace

std::string format_message_header(const client::Delivery& message) {
  auto header =
      fmt::format("#{} {} ({})", message.sequence, message.subject, format_byte_size(message.payload.size));
  if (message.attempt > 1) header += fmt::format(" attempt {}", message.attempt);
  for (const auto& [name, value] : message.fields) {
    header += fmt::format(" {}={}", name, value.contains(' ') ? '"' + value + '"' : value);
  }
  return escape_unprintable(header);
}

Status print_payload(const Stream& payload, bool append_newline) {
  const auto output = client::File::duplicate_standard_stream(STDOUT_FILENO);
  const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  const auto source = payload.open();
  for (bool has_unterminated_line = false;;) {
    const auto chunk = WB_TRY(source->next());
    if (chunk.empty())
      return output->write(has_unterminated_line && (append_newline || is_terminal) ? "\n" : "");
    WB_TRY(is_terminal ? output->write(escape_payload(chunk)) : output->write(chunk));
    has_unterminated_line = !chunk.ends_with('\n');
  }
}

Status print_message_json(const client::Delivery& message, const std::string& saved_path) {
  client::json::object metadata{{"id", message.id},
                                {"subject", message.subject},
                                {"sequence", message.sequence},
                                {"attempt", message.attempt},
                                {"fields", client::to_json(message.fields)},
                                {"size", message.payload.size}};
  const auto output = client::File::duplicate_standard_stream(STDOUT_FILENO);
  if (!saved_path.empty()) {
    metadata["file"] = saved_path;
    return output->write(client::serialize_json(metadata) + '\n');
  }
  auto line = client::serialize_json(metadata);
  line.replace(line.size() - 1, 1, R"(,"payload":")");
  const auto source = message.payload.open();
  // Base64 encodes three bytes at a time; the remainder is carried over to the next chunk.
  for (std::string remaining;;) {
    const auto chunk = WB_TRY(source->next());
    if (chunk.empty()) return output->write(line + formats::encode_opaque(remaining) + "\"}\n");
    remaining += chunk;
    const auto encodable_bytes = remaining.size() / 3 * 3;
    line += formats::encode_opaque(std::string_view(remaining).substr(0, encodable_bytes));
    remaining.erase(0, encodable_bytes);
    if (line.size() >= limits::chunk_bytes) WB_TRY(output->write(std::exchange(line, {})));
  }
}

}  // namespace waybill::cli
