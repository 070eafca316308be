#include "protocols/evidence/archive.hpp"

#include "gateway/base/strings.hpp"
#include "protocols/tar/tar.hpp"

namespace waybill::evidence {
namespace {

// A bundle has fewer than half as many.
constexpr std::size_t max_member_count = 64;

class TarSource final : public Source {
 public:
  TarSource(std::string directory, std::vector<ArchiveMember> members, Time modification_time)
      : directory_(std::move(directory)), members_(std::move(members)), tar_(out_, modification_time, 0644) {}

  Result<std::string_view> next() override {
    out_.text.clear();
    while (out_.text.empty() && !is_closed_) WB_TRY(write_next_chunk());
    return out_.text;
  }

 private:
  Status write_next_chunk() {
    if (content_) {
      const auto chunk = WB_TRY(content_->next());
      if (!chunk.empty()) return tar_.write(chunk);
      content_.reset();
    }
    is_closed_ = next_member_index_ == members_.size();
    if (is_closed_) return tar_.close();
    const auto& member = members_[next_member_index_++];
    content_ = member.content.open();
    return tar_.begin_file(directory_ + '/' + member.name, member.content.size);
  }

  const std::string directory_;
  const std::vector<ArchiveMember> members_;
  StringSink out_;
  tar::Writer tar_;
  std::size_t next_member_index_ = 0;
  std::unique_ptr<Source> content_;
  bool is_closed_ = false;
};

}  // namespace

Stream write_tar(const std::string& directory, std::vector<ArchiveMember> members, Time modification_time) {
  std::uint64_t block_count = 2;
  for (const auto& member : members)
    block_count += 1 + (member.content.size + tar::block_bytes - 1) / tar::block_bytes;
  return {block_count * tar::block_bytes, [directory, members = std::move(members), modification_time] {
            return std::make_unique<TarSource>(directory, members, modification_time);
          }};
}

Result<ArchiveFiles> read_tar(Source& tar, BlobStore& store) {
  tar::Reader reader(tar);
  ArchiveFiles files;
  std::optional<std::string> directory;
  while (const auto entry = WB_TRY(reader.next_entry())) {
    const auto& path = entry->path;
    const auto name = path.substr(path.find('/') + 1);
    if (!directory) directory = path.substr(0, path.size() - name.size());
    if (!entry->is_regular_file || path != *directory + name || files.contains(name) ||
        files.size() == max_member_count)
      return fail(Code::invalid_document, quote(path) + " does not belong in a bundle of evidence");
    auto content = WB_TRY(store.write_blob(reader));
    files.emplace(name, std::move(content));
  }
  return files;
}

}  // namespace waybill::evidence
