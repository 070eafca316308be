#include "protocols/pgp/framing.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <optional>

#include "gateway/base/byte_order_mark.hpp"
#include "protocols/pgp/rnp.hpp"

namespace waybill::pgp {
namespace {

using namespace std::string_view_literals;

// All messages of a file are unpacked before the first is delivered.
constexpr std::size_t max_message_count = 1000;
constexpr auto armor_header = "-----BEGIN PGP MESSAGE-----"sv;
constexpr auto cleartext_header = "-----BEGIN PGP SIGNED MESSAGE-----"sv;
// Line ends, the padding of fixed-length records, and DOS's end-of-file mark.
constexpr auto padding_bytes = " \t\r\n\0\x1a"sv;

// RFC 4880, section 4.3.
enum class PacketTag {
  public_key_session_key = 1,
  signature = 2,
  symmetric_session_key = 3,
  one_pass_signature = 4,
  compressed = 8,
  encrypted = 9,
  marker = 10,
  literal = 11,
  encrypted_with_mdc = 18,
  encrypted_with_aead = 20,
};

PacketTag parse_tag(unsigned char header) {
  return static_cast<PacketTag>((header & 0x40) != 0 ? header & 0x3f : (header >> 2) & 0x0f);
}

struct MessageRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  bool is_armored = false;
};

struct Framing {
  enum class End { complete, truncated, foreign_content, too_many_messages };

  std::vector<MessageRange> messages;
  End end = End::complete;
  // Where the truncated message or the foreign content starts.
  std::uint64_t end_offset = 0;
};

// The private functions return false at the end of the source, and for bytes that violate the format.
class FramingScanner {
 public:
  explicit FramingScanner(Source& source) : source_(source) {}

  Result<Framing> scan() {
    Framing framing;
    while (framing.end == Framing::End::complete && skip_padding()) {
      framing.end_offset = offset_;
      bool is_armored = false;
      if (framing.messages.size() == max_message_count) {
        framing.end = Framing::End::too_many_messages;
      } else if (chunk_.front() == '-' ? skip_armor(is_armored) : skip_packets()) {
        framing.messages.push_back({framing.end_offset, offset_ - framing.end_offset, is_armored});
      } else {
        framing.end = is_exhausted_ ? Framing::End::truncated : Framing::End::foreign_content;
      }
    }
    WB_TRY(status_);
    return framing;
  }

 private:
  bool fill_chunk() {
    if (!chunk_.empty()) return true;
    const auto next = source_.next();
    if (!next) status_ = std::unexpected(next.error());
    chunk_ = next.value_or("");
    is_exhausted_ = chunk_.empty();
    return !is_exhausted_;
  }

  void consume(std::size_t count) {
    chunk_.remove_prefix(count);
    offset_ += count;
  }

  bool skip_bytes(std::uint64_t count) {
    while (count > 0 && fill_chunk()) {
      const std::size_t step = std::min<std::uint64_t>(count, chunk_.size());
      consume(step);
      count -= step;
    }
    return count == 0;
  }

  // Big-endian.
  std::optional<std::uint64_t> read_number(int byte_count) {
    std::uint64_t number = 0;
    for (; byte_count > 0; --byte_count) {
      if (!fill_chunk()) return std::nullopt;
      number = number << 8 | static_cast<unsigned char>(chunk_.front());
      consume(1);
    }
    return number;
  }

  bool skip_padding() {
    while (fill_chunk()) {
      const auto remaining = strip_utf8_bom(chunk_);
      if (remaining.size() == chunk_.size() && !padding_bytes.contains(chunk_.front())) return true;
      consume(std::max<std::size_t>(chunk_.size() - remaining.size(), 1));
    }
    return false;
  }

  // `has_packets` is set unless it is a cleartext signature.
  bool skip_armor(bool& has_packets) {
    std::string header;
    while (header != armor_header && header != cleartext_header) {
      const auto byte = read_number(1);
      if (!byte) return false;
      header += static_cast<char>(*byte);
      if (!armor_header.starts_with(header) && !cleartext_header.starts_with(header)) return false;
    }
    has_packets = header == armor_header;
    const auto footer = has_packets ? "\n-----END PGP MESSAGE-----"sv : "\n-----END PGP SIGNATURE-----"sv;
    for (std::size_t matched = 0; matched < footer.size(); consume(1)) {
      if (!fill_chunk()) return false;
      if (matched == 0) consume(std::min(chunk_.find('\n'), chunk_.size() - 1));
      matched = chunk_.front() == footer[matched] ? matched + 1 : chunk_.front() == '\n' ? 1 : 0;
    }
    return true;
  }

  // A message ends with its data packet, or with the signatures that its one-pass packets announce.
  bool skip_packets() {
    int pending_signature_count = 0;
    for (bool has_data = false; !has_data || pending_signature_count > 0;) {
      const auto header = read_number(1);
      if (!header || (*header & 0x80) == 0) return false;
      const auto tag = parse_tag(*header);
      switch (tag) {
        case PacketTag::signature:
          pending_signature_count -= has_data ? 1 : 0;
          break;
        case PacketTag::one_pass_signature:
          ++pending_signature_count;
          [[fallthrough]];
        case PacketTag::public_key_session_key:
        case PacketTag::symmetric_session_key:
        case PacketTag::marker:
          if (has_data) return false;
          break;
        case PacketTag::compressed:
        case PacketTag::encrypted:
        case PacketTag::literal:
        case PacketTag::encrypted_with_mdc:
        case PacketTag::encrypted_with_aead:
          if (std::exchange(has_data, true)) return false;
          break;
        default:
          return false;
      }
      if (!((*header & 0x40) != 0 ? skip_new_format_body() : skip_old_format_body(tag, *header & 3)))
        return false;
    }
    return true;
  }

  bool skip_new_format_body() {
    while (true) {
      const auto first = read_number(1);
      if (!first) return false;
      if (*first < 192) return skip_bytes(*first);
      if (*first < 224 || *first == 255) {
        const auto length_tail = read_number(*first == 255 ? 4 : 1);
        return length_tail &&
               skip_bytes(*first == 255 ? *length_tail : ((*first - 192) << 8) + *length_tail + 192);
      }
      if (!skip_bytes(std::uint64_t{1} << (*first & 0x1f))) return false;
    }
  }

  bool skip_old_format_body(PacketTag tag, std::uint64_t length_type) {
    if (length_type < 3) {
      const auto size = read_number(1 << length_type);
      return size && skip_bytes(*size);
    }
    // The length is indeterminate. GnuPG writes compressed packets so, and their stream marks its own end.
    if (tag != PacketTag::compressed) {
      while (fill_chunk()) consume(chunk_.size());
      return true;
    }
    const auto algorithm = read_number(1);
    if (algorithm == 1 || algorithm == 2) return skip_deflate_stream(algorithm == 1 ? -MAX_WBITS : MAX_WBITS);
    return algorithm == 3 && skip_bzip2_stream();
  }

  bool skip_deflate_stream(int window_bits) {
    z_stream stream{};
    if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
    std::array<Bytef, 16384> discarded{};
    int result = Z_OK;
    // Output may be pending although all input has been consumed.
    for (bool is_output_full = false; result == Z_OK && (is_output_full || fill_chunk());) {
      const auto input = chunk_.substr(0, discarded.size());
      stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
      stream.avail_in = input.size();
      stream.next_out = discarded.data();
      stream.avail_out = discarded.size();
      result = inflate(&stream, Z_NO_FLUSH);
      if (result == Z_BUF_ERROR && input.empty()) result = Z_OK;
      is_output_full = stream.avail_out == 0;
      consume(input.size() - stream.avail_in);
    }
    inflateEnd(&stream);
    return result == Z_STREAM_END;
  }

  // The stream ends with a 48-bit constant at any bit offset, a 32-bit checksum, and padding to a whole byte.
  bool skip_bzip2_stream() {
    constexpr std::uint64_t end_magic = 0x177245385090;
    constexpr std::uint64_t magic_mask = (std::uint64_t{1} << 48) - 1;
    std::uint64_t window = 0;
    while (const auto byte = read_number(1)) {
      window = window << 8 | *byte;
      for (int shift = 0; shift < 8; ++shift) {
        if ((window >> shift & magic_mask) == end_magic) return skip_bytes(4);
      }
    }
    return false;
  }

  Source& source_;
  std::string_view chunk_;
  std::uint64_t offset_ = 0;
  bool is_exhausted_ = false;
  Status status_;
};

Status check_framing(const Framing& framing, Code error_code) {
  const auto offset = std::to_string(framing.end_offset);
  switch (framing.end) {
    case Framing::End::truncated:
      return fail(error_code, "the OpenPGP message at byte " + offset + " is truncated");
    case Framing::End::foreign_content:
      return fail(error_code, "the content at byte " + offset + " is not an OpenPGP message");
    case Framing::End::too_many_messages:
      return fail(Code::too_large,
                  "it has more than " + std::to_string(max_message_count) + " OpenPGP messages");
    case Framing::End::complete:
      break;
  }
  return framing.messages.empty() ? fail(error_code, "it has no OpenPGP message") : Status();
}

Status check_armor_has_one_message(const Blob& armored, BlobStore& store, Code error_code) {
  const auto source = armored.open();
  const auto writer = store.create();
  const RnpStreams streams(*source, *writer);
  const auto result = rnp_dearmor(streams.get_input(), streams.get_output());
  rnp_output_finish(streams.get_output());
  WB_TRY(streams.get_status());
  WB_TRY(check_rnp_result(result, error_code, "its OpenPGP armor is damaged"));
  const auto packets = WB_TRY(writer->finish());
  const auto framing = WB_TRY(FramingScanner(*packets.open()).scan());
  if (framing.end == Framing::End::complete && framing.messages.size() == 1) return {};
  return fail(error_code, "an armored block does not hold exactly one OpenPGP message");
}

}  // namespace

bool starts_message(std::string_view prefix) {
  const auto text = strip_utf8_bom(prefix);
  const auto start = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (start.starts_with(armor_header) || start.starts_with("-----BEGIN PGP SIGNED")) return true;
  if (prefix.size() < 4 || (prefix[0] & 0x80) == 0) return false;
  const auto header = static_cast<unsigned char>(prefix[0]);
  const bool is_new_format = (header & 0x40) != 0;
  const bool has_long_length =
      is_new_format ? static_cast<unsigned char>(prefix[1]) >= 192 : (header & 3) == 1;
  const char version = prefix[has_long_length ? 3 : 2];
  switch (parse_tag(header)) {
    case PacketTag::public_key_session_key:
      return version == 3;
    case PacketTag::one_pass_signature:
      return prefix[1] == 13 && version == 3;
    case PacketTag::symmetric_session_key:
      return version == 4 && prefix[3] > 0 && prefix[3] < 14;
    case PacketTag::compressed:
      return header == 0xa3 && prefix[1] >= 1 && prefix[1] <= 3;
    case PacketTag::marker:
      return prefix.substr(1).starts_with("\3PGP");
    default:
      return false;
  }
}

Result<bool> is_truncated(Source& file) {
  return WB_TRY(FramingScanner(file).scan()).end == Framing::End::truncated;
}

Result<std::vector<Blob>> split_messages(const Blob& file, BlobStore& store, Code error_code) {
  const auto framing = WB_TRY(FramingScanner(*file.open()).scan());
  WB_TRY(check_framing(framing, error_code));
  std::vector<Blob> messages;
  for (const auto& [offset, size, is_armored] : framing.messages) {
    messages.push_back(file.slice(offset, size));
    if (is_armored) WB_TRY(check_armor_has_one_message(messages.back(), store, error_code));
  }
  return messages;
}

}  // namespace waybill::pgp
