// A provider, cut down to the commands that give a target live objects.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <span>

#include "emulator/memory/user_struct.h"
#include "emulator/os/mapping.h"
#include "emulator/wire/address.h"
#include "kabi/urxe.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz {

enum class Provider { kOurs, kStock };

// An open device with a context.
class Verbs {
 public:
  explicit Verbs(Provider provider);
  Verbs(const Verbs&) = delete;
  ~Verbs();

  bool IsStock() const { return data_path == nullptr; }

  template <typename Request>
  bool Try(uint32_t command, Request request, const Data& driver = {}) {
    if constexpr (requires { request.response; })
      request.response = reinterpret_cast<uintptr_t>(response_.data());
    return Write(command, BytesOf(request), driver);
  }
  template <typename Response, typename Request>
  Response Do(uint32_t command, const Request& request, const Data& driver = {}) {
    if (!Try(command, request, driver)) Refused();
    return memory::Padded<Response>(response_);
  }
  // What followed the last response.
  template <typename Response, typename Driver>
  Driver DriverResponse() const {
    return memory::Padded<Driver>(std::span(response_).subspan(sizeof(Response)));
  }

  uint32_t AllocatePd();
  ib_uverbs_reg_mr_resp Register(uint32_t pd, uint64_t start, uint64_t size, uint64_t iova,
                                 uint32_t access);

  // Our provider's part of a command that makes a queue. Its rings are in memory that we lend.
  kabi::QueueCommand Lend();
  // The rings that a queue has got, and then its cookie.
  template <typename Response, typename Cookie>
  Cookie* Locate(std::initializer_list<std::span<std::byte>*> rings) {
    if (IsStock()) {
      MapRings(DriverResponse<Response, std::array<mminfo, 2>>(), rings);
      return nullptr;
    }
    const auto response = DriverResponse<Response, kabi::QueueResponse<Cookie>>();
    SplitLent(response.ring_bytes, rings);
    return response.cookie;
  }

  const int fd;
  int async_fd;
  const kabi::DataPath* data_path = nullptr;

 private:
  bool Write(uint32_t command, const Data& request, const Data& driver);
  [[noreturn]] static void Refused();
  void MapRings(std::array<mminfo, 2> places, std::initializer_list<std::span<std::byte>*> rings);
  void SplitLent(size_t used, std::initializer_list<std::span<std::byte>*> rings);

  std::array<std::byte, 256> response_{};
  std::list<Mapping> mapped_;
  std::list<Data> lent_;
};

}  // namespace urxe::fuzz
