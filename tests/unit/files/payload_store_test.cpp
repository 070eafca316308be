#include "transports/files/payload_store.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "gateway/base/limits.hpp"
#include "tests/unit/support/temp_directory.hpp"

namespace waybill::files {
namespace {

namespace fs = std::filesystem;

std::string make_numbered_bytes(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += std::to_string(bytes.size()) + std::string(1000, ' ');
  return bytes.substr(0, size);
}

class PayloadStoreTest : public ::testing::Test {
 public:
  Blob store_blob(std::string_view bytes) {
    ViewSource source(bytes);
    return store->write_blob(source).value();
  }

  BlobRef store_and_retain(std::string_view bytes) {
    const auto blob = store_blob(bytes);
    blob.get_storage().sync().value();
    blob.get_storage().retain();
    return blob.get_ref();
  }

  std::vector<fs::path> list_files() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(root)) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    return paths;
  }

  testing::TempDirectory temp_directory;
  fs::path root = temp_directory.path / "data" / "payloads";
  std::unique_ptr<BlobStore> store = open_payload_store(root).value();
  std::string large_payload = make_numbered_bytes(limits::max_inline_blob_bytes + 1);
};

TEST_F(PayloadStoreTest, KeepsBlobInMemoryUpToInlineLimit) {
  large_payload.pop_back();
  const auto blob = store_blob(large_payload);
  EXPECT_EQ(blob.get_storage().get_inline_bytes(), large_payload);
  EXPECT_TRUE(list_files().empty());
}

TEST_F(PayloadStoreTest, RetainedBlobPersistsWithOwnerOnlyPermissions) {
  const auto bytes = make_numbered_bytes(9 * limits::mib);
  const auto ref = store_and_retain(bytes);
  store = open_payload_store(root).value();
  EXPECT_EQ(store->find(ref).read(bytes.size()), bytes);
  EXPECT_EQ(store->find(ref).slice(300'000, 2000).read(2000), bytes.substr(300'000, 2000));
  EXPECT_EQ(fs::status(list_files().at(0)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(list_files().at(0).parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(root).permissions(), fs::perms::owner_all);
}

TEST_F(PayloadStoreTest, DeletesUnretainedFileWithLastReference) {
  auto blob = store_blob(large_payload);
  ASSERT_TRUE(blob.get_storage().sync());
  auto part = blob.slice(1, 5);
  const auto source = blob.open();
  blob = Blob();
  EXPECT_EQ(list_files().size(), 1);
  part = Blob();
  EXPECT_TRUE(list_files().empty());
  EXPECT_EQ(read_all(*source, large_payload.size()), large_payload);
}

TEST_F(PayloadStoreTest, UnfinishedWriterLeavesNoFile) {
  ASSERT_TRUE(store->create()->write(large_payload));
  EXPECT_TRUE(list_files().empty());
}

TEST_F(PayloadStoreTest, SupportsConcurrentSync) {
  const auto blob = store_blob(large_payload);
  {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) thread = std::jthread([&] { EXPECT_TRUE(blob.get_storage().sync()); });
  }
  EXPECT_EQ(store->find(blob.get_ref()).read(large_payload.size()), large_payload);
}

TEST_F(PayloadStoreTest, OpenRemovesOrphanFilesButNotFilesInUse) {
  const auto uncommitted_blob = store_blob(large_payload);
  std::ofstream(root / "incoming" / "leftover") << "half";
  ASSERT_TRUE(open_payload_store(root));
  EXPECT_FALSE(fs::exists(root / "incoming" / "leftover"));
  EXPECT_TRUE(uncommitted_blob.get_storage().sync());
}

TEST_F(PayloadStoreTest, ErrorNamesTruncatedOrMissingFile) {
  const auto ref = store_and_retain(large_payload);
  const auto file = list_files().at(0);
  fs::resize_file(file, large_payload.size() - 1);
  EXPECT_EQ(store->find(ref).read(large_payload.size()).error().message,
            "the payload file " + file.string() + " is shorter than what was stored");
  fs::remove(file);
  EXPECT_EQ(store->find(ref).read(large_payload.size()).error().message,
            "the payload file " + file.string() + " is missing");
}

TEST_F(PayloadStoreTest, FailedWriteIsTransientAndCreatesNoBlob) {
  rlimit original_limit{};
  getrlimit(RLIMIT_FSIZE, &original_limit);
  const rlimit reduced_limit{1000, original_limit.rlim_max};
  ASSERT_NE(std::signal(SIGXFSZ, SIG_IGN), SIG_ERR);
  const auto writer = store->create();
  setrlimit(RLIMIT_FSIZE, &reduced_limit);
  const auto written = writer->write(large_payload);
  setrlimit(RLIMIT_FSIZE, &original_limit);
  ASSERT_FALSE(written);
  EXPECT_EQ(written.error().code, Code::storage);
  EXPECT_TRUE(written.error().retry);
  EXPECT_FALSE(writer->finish());
}

TEST_F(PayloadStoreTest, ErrorNamesDirectoryThatCannotBeCreated) {
  std::ofstream(temp_directory.path / "file") << "in the way";
  EXPECT_EQ(open_payload_store(temp_directory.path / "file").error().message,
            "cannot create " + (temp_directory.path / "file" / "incoming").string() + ": Not a directory");
}

RC_GTEST_FIXTURE_PROP(PayloadStoreTest, RoundTripsWithAnyChunkSizes, ()) {
  const auto bytes =
      make_numbered_bytes(*rc::gen::inRange<std::size_t>(0, 3 * limits::max_inline_blob_bytes));
  const auto writer = store->create();
  for (std::string_view remaining = bytes; !remaining.empty();) {
    const auto chunk = remaining.substr(0, *rc::gen::inRange<std::size_t>(1, 150'000));
    RC_ASSERT(writer->write(chunk).has_value());
    remaining.remove_prefix(chunk.size());
  }
  RC_ASSERT(writer->finish().value().read(bytes.size()).value() == bytes);
}

}  // namespace
}  // namespace waybill::files
