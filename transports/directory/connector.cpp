#include "transports/directory/connector.hpp"

#include <algorithm>

#include "transports/directory/file_io.hpp"

namespace waybill::directory {

BusConnector make_connector(const BridgeSettings& settings) {
  return {[&settings] { return open_consumer(settings); }, [&settings] { return open_producer(settings); }};
}

Result<Stream> open_input_file(const std::vector<Path>& directories, const std::string& name) {
  if (directories.empty())
    return fail(Code::forbidden, "this bridge takes no inputFile; give it input_folders");
  // O_PATH opens no device or pipe. Validating the opened descriptor prevents a race in which a link is
  // swapped.
  const auto path_descriptor = open_path(directories.front() / name, O_PATH);
  const auto link = path_descriptor ? Path("/proc/self/fd") / std::to_string(**path_descriptor) : Path();
  std::error_code error;
  const auto resolved_path = std::filesystem::read_symlink(link, error);
  const auto contains_file = [&](const Path& directory) {
    const auto root = std::filesystem::canonical(directory, error);
    return !error && std::ranges::mismatch(root, resolved_path).in1 == root.end();
  };
  if (!is_printable(name) || !std::ranges::any_of(directories, contains_file) ||
      !std::filesystem::is_regular_file(link, error))
    return fail(Code::forbidden,
                "the inputFile " + quote(name) + " is not a file in one of the bridge's input_folders");
  auto file = open_path(link, O_RDONLY);
  if (!file) return fail(Code::forbidden, "the gateway may not read the inputFile " + quote(name));
  return make_file_stream(*std::move(file));
}

}  // namespace waybill::directory
