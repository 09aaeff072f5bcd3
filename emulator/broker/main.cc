// urxe-broker NETDEV PORT: started by the first member of a fabric, never by hand.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "emulator/broker/broker.h"

int main(int argc, char** argv) {
  using urxe::fabric::kFirstMemberFd;
  if (argc != 3) {
    std::fputs("urxe-broker is started by `urxe run`\n", stderr);
    return EXIT_FAILURE;
  }
  // It outlives the run that started it, so it keeps nothing of that run's.
  urxe::CloseInherited(kFirstMemberFd + 1);
  if (daemon(/*nochdir=*/0, /*noclose=*/0) != 0) return EXIT_FAILURE;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);

  urxe::Fd first_member(kFirstMemberFd);
  auto broker = urxe::broker::Broker::Open(
      {argv[1], static_cast<uint16_t>(std::strtoul(argv[2], nullptr, 10))});
  if (!broker) {
    urxe::fabric::SendRefusal(*first_member, broker.error());
    return EXIT_FAILURE;
  }
  (*broker)->Serve(std::move(first_member));
}
