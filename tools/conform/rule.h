#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace urxe::conform {

// Where a rule comes from. Any other form does not compile.
//
//   "ibv_poll_cq(3)"           a manual page of rdma-core
//   "Linux: check_rkey"        a function under drivers/infiniband
//   "rdma-core: rdma_accept"   a function of the libraries or of a provider
//   "IBTA: RNR NAKs"           a topic of the InfiniBand Architecture Specification, volume 1
struct Source {
  consteval Source(const char* source) : text(source) {  // NOLINT(google-explicit-constructor)
    if (!text.ends_with("(3)") && !text.ends_with("(7)") && !text.starts_with("Linux: ") &&
        !text.starts_with("rdma-core: ") && !text.starts_with("IBTA: "))
      throw std::invalid_argument("not a source");
  }

  std::string_view text;
};

struct Rule {
  Source source;
  std::string text;
};

}  // namespace urxe::conform
