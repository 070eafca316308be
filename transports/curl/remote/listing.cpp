#include "transports/curl/remote/listing.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "gateway/base/strings.hpp"
#include "transports/curl/remote/command_transfer.hpp"

namespace waybill::curl {
namespace {

struct ParsedLine {
  std::string_view name;
  std::optional<std::uint64_t> size;
};

std::vector<std::string_view> split_columns(std::string_view line) {
  auto columns = split(line, ' ');
  std::erase(columns, "");
  return columns;
}

std::string_view get_text_after(std::string_view line, std::string_view column) {
  return line.substr(std::min(column.data() - line.data() + column.size() + 1, line.size()));
}

std::string_view get_basename(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool contains_only(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool has_unix_mode(std::string_view line, std::string_view types) {
  return line.size() > 10 && types.contains(line.front()) && contains_only(line.substr(1, 9), "-rwxsStTlL");
}

bool is_directory_line(std::string_view attributes) {
  const auto text = to_lowercase(attributes);
  return has_unix_mode(attributes, "d") || text.contains("<dir>") || text.contains("type=dir;") ||
         text.contains("type=cdir;") || text.contains("type=pdir;") ||
         (text.starts_with('+') && text.contains("/,"));
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  if (!contains_only(text, "0123456789")) return std::nullopt;
  return parse_integer(text);
}

bool is_day(std::string_view text) { return text.size() <= 3 && contains_only(text, "0123456789."); }

bool is_year(std::string_view text) {
  return text.size() == 4 && (text.starts_with("19") || text.starts_with("20"));
}

// In any language.
bool is_month(std::string_view text) { return text.size() >= 3 && text.size() <= 6 && !parse_size(text); }

// "-rw-r--r-- 1 user group 120 Jan 08 12:00 name". The group may be missing, and the date may be 2027-01-08.
std::optional<ParsedLine> parse_unix_line(std::string_view line) {
  if (!has_unix_mode(line, "-dlbcps")) return std::nullopt;
  const auto columns = split_columns(line);
  for (std::size_t i = 1; i + 3 < columns.size(); ++i) {
    const bool is_iso_date =
        columns[i + 1].size() == 10 && columns[i + 1][4] == '-' && columns[i + 2].contains(':');
    const auto time = columns[is_iso_date ? i + 2 : i + 3];
    const bool is_time = contains_only(time, "0123456789:.") && (time.contains(':') || is_year(time));
    const bool has_date = is_iso_date || (is_month(columns[i + 1]) && is_day(columns[i + 2])) ||
                          (is_day(columns[i + 1]) && is_month(columns[i + 2]));
    const auto size = parse_size(columns[i]);
    // In "1 0 users 2048 Jan 08 12:00", the owner, group and size look like a date.
    const bool precedes_date = i + 7 < columns.size() && is_day(columns[i + 1]) && is_month(columns[i + 4]) &&
                               is_day(columns[i + 5]);
    if (!size || !is_time || !has_date || precedes_date) continue;
    const auto name = get_text_after(line, time);
    if (line.starts_with('l')) return ParsedLine{name.substr(0, name.find(" -> "))};
    return ParsedLine{name, size};
  }
  return std::nullopt;
}

// "01-08-27  12:00PM  120 name", or <DIR> in place of the size.
std::optional<ParsedLine> parse_dos_line(std::string_view line) {
  const auto columns = split_columns(line);
  if (columns.size() < 4 || !contains_only(columns[0], "0123456789-/.") || !columns[1].contains(':'))
    return std::nullopt;
  const auto size = columns[iequals(columns[2], "AM") || iequals(columns[2], "PM") ? 3 : 2];
  if (size != "<DIR>" && !contains_only(size, "0123456789,")) return std::nullopt;
  return ParsedLine{trim(get_text_after(line, size)), parse_size(size)};
}

std::optional<ParsedLine> parse_long_line(std::string_view line) {
  if (const auto parsed = parse_unix_line(line).or_else([&] { return parse_dos_line(line); })) return parsed;
  if (line.starts_with('+') && line.contains('\t')) return ParsedLine{line.substr(line.find('\t') + 1)};
  const auto first_column = line.substr(0, line.find(' '));
  if (first_column.contains('=') && first_column.ends_with(';'))
    return ParsedLine{get_text_after(line, first_column)};
  if (first_column == line && !line.contains('\t')) return ParsedLine{line};
  return std::nullopt;
}

// Column widths depend on the other files in the directory.
std::string collapse_spaces(std::string_view text) {
  const auto columns = split_columns(text);
  return join({columns.begin(), columns.end()}, " ");
}

class ListingMerger {
 public:
  // A server may put the directory before each name. One that also descends into subdirectories gives their
  // files longer paths, and Windows servers separate with backslashes.
  void add_names(std::string_view names) {
    auto paths = split_nonempty_lines(names);
    const auto has_backslash = [](std::string_view path) {
      return path.contains('\\') && !path.contains('/');
    };
    const char separator = std::ranges::all_of(paths, has_backslash) && has_windows_root(paths) ? '\\' : '/';
    std::erase_if(paths, [](std::string_view path) { return path.ends_with('/'); });
    const auto get_depth = [&](std::string_view path) { return std::ranges::count(path, separator); };
    if (paths.empty()) return;
    const auto min_depth = get_depth(*std::ranges::min_element(paths, {}, get_depth));
    for (const auto path : paths) {
      if (get_depth(path) == min_depth) entries_[path.substr(path.rfind(separator) + 1)];
    }
  }

  // False if the line names no entry.
  bool add_long_line(std::string_view line) {
    auto parsed = parse_long_line(line);
    if (!parsed || !entries_.contains(get_basename(parsed->name))) {
      const auto listed_name = find_listed_name(line);
      // The name listing may lack "my po.xml" and have "po.xml".
      const bool is_other_file = parsed && trim(parsed->name) != trim(listed_name);
      if (!listed_name.empty() && !is_other_file)
        parsed = ParsedLine{listed_name, parsed ? parsed->size : std::nullopt};
    }
    if (!parsed || parsed->name.empty()) return line.starts_with("total ") || is_directory_line(line);
    auto& entry = entries_[get_basename(parsed->name)];
    // A symbolic link's line does not describe its target.
    if (has_unix_mode(line, "l")) return true;
    const auto attributes = collapse_spaces(line.substr(0, parsed->name.data() - line.data()));
    entry.listing_line += attributes;
    entry.size = parsed->size;
    entry.is_directory = is_directory_line(attributes);
    return true;
  }

  std::vector<ListedFile> extract_files() {
    std::vector<ListedFile> files;
    for (auto& [name, entry] : entries_) {
      if (entry.is_directory || name.empty() || name == "." || name == "..") continue;
      files.push_back({std::string(name), std::move(entry.listing_line), entry.size});
    }
    return files;
  }

 private:
  struct Entry {
    std::string listing_line;
    std::optional<std::uint64_t> size;
    bool is_directory = false;
  };

  static bool has_windows_root(const std::vector<std::string_view>& paths) {
    return !paths.empty() && (paths.front().starts_with('\\') || paths.front().starts_with(".\\") ||
                              paths.front().contains(":\\"));
  }

  // The longest suffix of the line that is in the name listing.
  std::string_view find_listed_name(std::string_view line) const {
    while (!line.empty() && !entries_.contains(line))
      line.remove_prefix(std::min(line.find_first_of(" \t"), line.size() - 1) + 1);
    return line;
  }

  std::map<std::string_view, Entry> entries_;
};

}  // namespace

Listing parse_listing(std::string_view names, std::string_view long_listing) {
  ListingMerger merger;
  merger.add_names(names);
  Listing listing;
  for (const auto line : split_nonempty_lines(long_listing)) {
    if (!merger.add_long_line(line) && listing.unparsed_line.empty()) listing.unparsed_line = line;
  }
  listing.files = merger.extract_files();
  return listing;
}

}  // namespace waybill::curl
