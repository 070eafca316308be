#pragma once

#include <rnp/rnp.h>
#include <rnp/rnp_err.h>

#include "gateway/base/stream.hpp"

// RAII wrappers of RNP's handles and streams. None is thread-safe.
namespace waybill::pgp {

// get_address() is the output parameter of the RNP call that creates the handle.
template <typename Handle, auto Destroy>
class UniqueHandle {
 public:
  UniqueHandle() = default;
  UniqueHandle(UniqueHandle&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  UniqueHandle& operator=(UniqueHandle&&) = delete;
  ~UniqueHandle() {
    if (handle_ != nullptr) Destroy(handle_);
  }

  Handle* get_address() { return &handle_; }
  operator Handle() const { return handle_; }

 private:
  Handle handle_ = nullptr;
};

using Key = UniqueHandle<rnp_key_handle_t, rnp_key_handle_destroy>;
using RnpString = UniqueHandle<char*, rnp_buffer_destroy>;

// The error text is `message` followed by RNP's description of `result`.
Status check_rnp_result(rnp_result_t result, Code code, const std::string& message);
bool test_key_property(const Key& key, rnp_result_t (*question)(rnp_key_handle_t, bool*));
std::string get_primary_fingerprint(const Key& key);

// An in-memory keyring.
class Keyring {
 public:
  Keyring();

  Status import_keys(std::string_view key_data);
  // Includes subkeys, in import order.
  std::vector<Key> list_keys() const;
  Key find(const std::string& fingerprint) const;
  operator rnp_ffi_t() const { return ffi_; }

 private:
  UniqueHandle<rnp_ffi_t, rnp_ffi_destroy> ffi_;
};

// Adapts a Source and a Sink to RNP's input and output. Both must outlive it.
class RnpStreams : NonCopyable {
 public:
  RnpStreams(Source& source, Sink& sink);

  rnp_input_t get_input() const { return input_; }
  rnp_output_t get_output() const { return output_; }
  // The error of the source or the sink, which RNP reports only as a generic read or write error.
  Status get_status() const { return status_; }

 private:
  Result<std::size_t> read(char* buffer, std::size_t capacity);

  Source& source_;
  Sink& sink_;
  std::string_view unread_;
  Status status_;
  UniqueHandle<rnp_input_t, rnp_input_destroy> input_;
  UniqueHandle<rnp_output_t, rnp_output_destroy> output_;
};

}  // namespace waybill::pgp
