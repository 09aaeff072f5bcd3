// RDMA netlink: its requests, about a process that has objects of every kind, and its socket calls.
#include <sys/uio.h>

#include <linux/netlink.h>

#include "tests/fuzz/arena.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/nldev_requests.h"
#include "tests/fuzz/station.h"

namespace urxe::fuzz::netlink_target {
namespace {

template <typename T = void>
T* Pointer(Input& input, uint64_t offset = 0) {
  return reinterpret_cast<T*>(arena::Address(input.Near(arena::kStart + offset)));
}

// Mostly the kernel's.
sockaddr* Address(Input& input) {
  const sockaddr_nl address = input.Scribbled(sockaddr_nl{.nl_family = AF_NETLINK});
  std::memcpy(arena::Bytes().data(), &address, sizeof(address));
  return Pointer<sockaddr>(input);
}

socklen_t AddressSize(Input& input) { return input.Near<socklen_t>(sizeof(sockaddr_nl)); }

Data Requests(Input& input) {
  Data requests;
  do {
    Append(requests, PickNldevRequest(input));
  } while (input.Rarely());
  return requests;
}

// In two parts, which follow the address in the arena.
void Transfer(Input& input, int fd, bool sends) {
  constexpr uint64_t kOffset = 64;
  const Data requests = sends ? Requests(input) : Data(256);
  std::ranges::copy(requests, &arena::Bytes()[kOffset]);
  const size_t first = input.Below(requests.size() + 1);
  std::array parts = {iovec{Pointer(input, kOffset), first},
                      iovec{Pointer(input, kOffset + first), input.Near(requests.size() - first)}};
  msghdr header{input.Either() ? Address(input) : nullptr, AddressSize(input), parts.data(),
                parts.size()};
  if (input.Rarely()) {
    header.msg_iov = reinterpret_cast<iovec*>(arena::kEnd);
    header.msg_iovlen = input.Near(header.msg_iovlen);
  }
  if (sends) {
    Emulator().netlink.send(fd, &header);
  } else {
    Emulator().netlink.receive(fd, &header, input.Any<uint8_t>());
  }
}

void OtherCall(Input& input, int fd) {
  const kernel::NetlinkCalls& calls = Emulator().netlink;
  switch (input.Below(6)) {
    case 0:
      calls.bind(fd, Address(input), AddressSize(input));
      break;
    case 1:
      calls.connect(fd, Address(input), AddressSize(input));
      break;
    case 2:
      calls.get_name(fd, Pointer<sockaddr>(input, 64), Pointer<socklen_t>(input));
      break;
    case 3:
      calls.set_option(fd, input.Below(16), Pointer(input), input.Near(4U));
      break;
    default:
      Transfer(input, fd, input.Either());
  }
}

Start Prepare() {
  StartHost();
  StartEngine();
  return {.longest_input = 192, .goals = {"netlink answers"}};
}

void Fuzz(Input& input) {
  const Episode episode;
  Verbs verbs(Provider::kOurs);
  Station station(verbs, input);
  verbs.Register(station.pd, arena::kStart, 1, arena::kStart, 0);
  if (input.Either()) station.Connect(input, 0, 0);
  const int fd = OpenNetlink();
  while (input.More()) {
    if (input.Below(4) == 3) {
      OtherCall(input, fd);
    } else {
      const Data requests = Requests(input);
      Emulator().write(fd, requests.data(), requests.size());
    }
  }
  CheckAnswers(fd);
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::netlink_target
