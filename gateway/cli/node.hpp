#pragma once

#include <memory>
#include <string>

#include "gateway/base/stream.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::cli {

// One running gateway; owns all of its components and adapters. The destructor shuts it down gracefully.
class Node : public NonCopyable {
 public:
  // Returns once both ports are serving requests.
  static Result<std::unique_ptr<Node>> start(const NodeSettings& settings);

  virtual std::string get_public_url() const = 0;
  virtual std::string get_private_url() const = 0;
};

}  // namespace waybill::cli
