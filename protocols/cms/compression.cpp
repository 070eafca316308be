#include "protocols/cms/compression.hpp"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "protocols/cms/ber_reader.hpp"
#include "protocols/cms/limits.hpp"
#include "protocols/cms/openssl.hpp"

namespace waybill::cms {
namespace {

// Compresses or decompresses a source with zlib.
class ZlibSource final : public Source {
 public:
  enum class ZlibMode { compress, decompress };

  ZlibSource(std::unique_ptr<Source> input, ZlibMode mode, SenderTrust sender_trust)
      : ZlibSource(*input, mode, sender_trust) {
    owned_input_ = std::move(input);
  }
  ZlibSource(Source& input, ZlibMode mode, SenderTrust sender_trust)
      : input_(input), mode_(mode), sender_trust_(sender_trust) {
    // The fastest level keeps up with a fast network, and still compresses text well.
    const int result =
        mode == ZlibMode::compress ? deflateInit(&stream_, Z_BEST_SPEED) : inflateInit(&stream_);
    if (result != Z_OK) throw std::bad_alloc();
  }
  ~ZlibSource() override { mode_ == ZlibMode::compress ? deflateEnd(&stream_) : inflateEnd(&stream_); }

  Result<std::string_view> next() override {
    // A small message never needs a large buffer.
    buffer_.resize(std::clamp<std::size_t>(stream_.total_out * 2, 16 * limits::kib, limits::chunk_bytes));
    stream_.next_out = as_writable_bytes(buffer_);
    stream_.avail_out = buffer_.size();
    while (!has_ended_ && stream_.avail_out > 0) WB_TRY(process_chunk());
    WB_TRY(check_expansion_limit());
    return std::string_view(buffer_.data(), buffer_.size() - stream_.avail_out);
  }

 private:
  Status process_chunk() {
    const auto bytes = WB_TRY(input_.peek(1)).substr(0, limits::chunk_bytes);
    stream_.next_in = as_bytes(bytes);
    stream_.avail_in = bytes.size();
    const int result = mode_ == ZlibMode::compress ? deflate(&stream_, bytes.empty() ? Z_FINISH : Z_NO_FLUSH)
                                                   : inflate(&stream_, Z_NO_FLUSH);
    input_.skip(bytes.size() - stream_.avail_in);
    has_ended_ = result == Z_STREAM_END;
    if (has_ended_ || result == Z_OK) return {};
    if (mode_ == ZlibMode::compress)
      return fail(Code::compress, fmt::format("zlib failed: {}", zError(result)));
    if (result == Z_BUF_ERROR) return fail(Code::decompress, "the compressed data is cut short");
    return fail(Code::decompress, fmt::format("the compressed data is damaged: {}",
                                              stream_.msg ? stream_.msg : zError(result)));
  }

  Status check_expansion_limit() const {
    const auto max_output_bytes =
        limits::unverified_expansion_bytes + limits::unverified_expansion_ratio * stream_.total_in;
    if (sender_trust_ == SenderTrust::verified || stream_.total_out <= max_output_bytes) return {};
    return fail(Code::too_large,
                fmt::format("the compressed data grows to more than {} times its size, which is allowed only "
                            "under a signature; the sender should compress before signing",
                            limits::unverified_expansion_ratio));
  }

  std::unique_ptr<Source> owned_input_;
  mime::Reader input_;
  ZlibMode mode_;
  SenderTrust sender_trust_;
  z_stream stream_{};
  std::string buffer_;
  bool has_ended_ = false;
};

}  // namespace

Status deflate_content(Source& content, Sink& compressed) {
  ZlibSource zlib(content, ZlibSource::ZlibMode::compress, SenderTrust::verified);
  return copy(zlib, compressed);
}

std::string encode_compressed_data_prefix(std::uint64_t zlib_bytes) {
  const auto content =
      encode_der(tag::make_context_tag(0), encode_der(tag::octets, "", zlib_bytes), zlib_bytes);
  return encode_content_info(NID_id_smime_ct_compressedData,
                             encode_small_integer(0) + encode_algorithm(NID_zlib_compression) +
                                 encode_der(tag::sequence, encode_oid(NID_pkcs7_data) + content, zlib_bytes),
                             zlib_bytes);
}

std::unique_ptr<Source> inflate_stored(std::unique_ptr<Source> compressed) {
  return std::make_unique<ZlibSource>(std::move(compressed), ZlibSource::ZlibMode::decompress,
                                      SenderTrust::verified);
}

Result<std::unique_ptr<Source>> open_compressed(mime::Reader& compressed_data, SenderTrust sender_trust) {
  auto ber = std::make_unique<BerReader>(compressed_data, Code::decompress, "compressed data");
  WB_TRY(ber->enter_content_info());
  const auto algorithm = WB_TRY(ber->read_element(tag::sequence));
  if (const auto oid = AlgorithmIdentifier(Element(algorithm)).oid; oid.get_nid() != NID_zlib_compression) {
    return fail(Code::decompress,
                "the message is compressed with " + oid.get_oid_name() + ", and not with zlib");
  }
  WB_TRY(ber->enter_element(tag::sequence));
  WB_TRY(ber->read_element(tag::oid));
  WB_TRY(ber->enter_element(tag::make_context_tag(0)));
  WB_TRY(ber->open_octets(tag::octets));
  // The stream has its own end and checksum, so what follows it is not read.
  return std::make_unique<ZlibSource>(std::move(ber), ZlibSource::ZlibMode::decompress, sender_trust);
}

}  // namespace waybill::cms
