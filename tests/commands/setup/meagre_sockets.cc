// Preloaded, it shows the sockets of a lesser host, whose limits a test cannot set for itself.
// LACKS names what it lacks: UDP_SEGMENT, UDP_GRO, rmem or wmem.
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace {

bool Lacks(const char* what) {
  const char* lacks = std::getenv("LACKS");
  return lacks != nullptr && std::strstr(lacks, what) != nullptr;
}

bool Refuses(int level, int option) {
  const bool refused = level == IPPROTO_UDP && ((option == UDP_SEGMENT && Lacks("UDP_SEGMENT")) ||
                                                (option == UDP_GRO && Lacks("UDP_GRO")));
  if (refused) errno = ENOPROTOOPT;
  return refused;
}

}  // namespace

#pragma GCC visibility push(default)

int getsockopt(int fd, int level, int option, void* value, socklen_t* size) noexcept {
  if (Refuses(level, option)) return -1;
  return static_cast<int>(syscall(SYS_getsockopt, fd, level, option, value, size));
}

int setsockopt(int fd, int level, int option, const void* value, socklen_t size) noexcept {
  static constexpr int kUsualLimit = 212992;
  if (Refuses(level, option)) return -1;
  if (level == SOL_SOCKET &&
      ((option == SO_RCVBUF && Lacks("rmem")) || (option == SO_SNDBUF && Lacks("wmem"))))
    value = &kUsualLimit;
  return static_cast<int>(syscall(SYS_setsockopt, fd, level, option, value, size));
}

#pragma GCC visibility pop
