#include "tests/fuzz/verbs.h"

#include <sanitizer/asan_interface.h>

#include "tests/fuzz/host.h"

namespace urxe::fuzz {

Verbs::Verbs(Provider provider) : fd(OpenUverbs()) {
  const bool ours = provider == Provider::kOurs;
  const kabi::GetContextCommand greeting{ours ? kabi::kUrxeAbiVersion : 0};
  using Response = ib_uverbs_get_context_resp;
  async_fd = Do<Response>(IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{}, BytesOf(greeting))
                 .async_fd;
  if (ours) data_path = DriverResponse<Response, kabi::GetContextResponse>().data_path;
}

Verbs::~Verbs() { Close(fd); }

uint32_t Verbs::AllocatePd() {
  return Do<ib_uverbs_alloc_pd_resp>(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}).pd_handle;
}

ib_uverbs_reg_mr_resp Verbs::Register(uint32_t pd, uint64_t start, uint64_t size, uint64_t iova,
                                      uint32_t access) {
  return Do<ib_uverbs_reg_mr_resp>(IB_USER_VERBS_CMD_REG_MR,
                                   ib_uverbs_reg_mr{0, start, size, iova, pd, access});
}

kabi::QueueCommand Verbs::Lend() {
  constexpr size_t kEnough = 8192;
  return {reinterpret_cast<uintptr_t>(lent_.emplace_back(kEnough).data()), -1};
}

bool Verbs::Write(uint32_t command, const Data& request, const Data& driver) {
  const size_t size = sizeof(ib_uverbs_cmd_hdr) + request.size() + driver.size();
  Data written = BytesOf(ib_uverbs_cmd_hdr{command, static_cast<uint16_t>(size / 4),
                                           static_cast<uint16_t>(response_.size() / 4)});
  Append(written, request);
  Append(written, driver);
  return Emulator().write(fd, written.data(), written.size()) > 0;
}

void Verbs::Refused() { Fail("a valid command was refused: " + Run().refusals.Last().text); }

// A QP's receive ring is told first.
void Verbs::MapRings(std::array<mminfo, 2> places,
                     std::initializer_list<std::span<std::byte>*> rings) {
  size_t index = rings.size();
  for (std::span<std::byte>* ring : rings) {
    const mminfo place = places[--index];
    *ring = mapped_.emplace_back(Must(Mapping::Shared(fd, place.offset, place.size))).Bytes();
  }
}

void Verbs::SplitLent(size_t used, std::initializer_list<std::span<std::byte>*> rings) {
  std::span<std::byte> rest = lent_.back();
  ASAN_POISON_MEMORY_REGION(&rest[used], rest.size() - used);
  for (std::span<std::byte>* ring : rings) {
    const auto header = memory::Padded<std::array<uint32_t, 2>>(rest);
    *ring = rest.first(sizeof(rxe_queue_buf) + ((header[1] + 1) << header[0]));
    rest = rest.subspan(ring->size());
  }
}

}  // namespace urxe::fuzz
