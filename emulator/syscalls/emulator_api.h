// Between the library that every process of a run preloads, and the emulator, which that loads
// when a process first touches RDMA.
#ifndef URXE_EMULATOR_SYSCALLS_EMULATOR_API_H_
#define URXE_EMULATOR_SYSCALLS_EMULATOR_API_H_

#include <sys/socket.h>
#include <sys/types.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdint>

namespace urxe::syscalls {

// Names the run's directory. It has sys/ and dev/ as the program sees them, and lib/.
inline constexpr const char* kRunVariable = "URXE_RUN";
// Is in that directory if the run explains.
inline constexpr const char* kExplainInRun = "/explain";
inline constexpr const char* kEmulatorInRun = "/lib/liburxe-emulator.so";

// The emulator marks its descriptors in an array of this size, so that a call on any other costs
// one load and stays async-signal-safe.
inline constexpr int kMostDescriptors = 1 << 20;

// 0 for none. It changes when the number is given to another of our files.
using Mark = std::atomic<uint8_t>;

struct Preloaded {
  const char* run_directory;
  Mark* marks;
  // Says why the emulator cannot start, if the run explains.
  void (*complain)(const char* cause);
};

// Besides a count or minus an errno, read and write can return these.
inline constexpr long kNotOurs = LONG_MIN;         // The mark was stale: make the real call.
inline constexpr long kWouldBlock = LONG_MIN + 1;  // Wait until the descriptor is readable.

// The calls on a NETLINK_RDMA socket. Results are as above.
struct NetlinkCalls {
  long (*open)(int type);
  long (*bind)(int fd, const sockaddr* address, socklen_t size);
  long (*connect)(int fd, const sockaddr* address, socklen_t size);
  long (*get_name)(int fd, sockaddr* address, socklen_t* size);
  long (*set_option)(int fd, int name, const void* value, socklen_t size);
  long (*send)(int fd, const msghdr* message);
  long (*receive)(int fd, msghdr* message, int flags);
};

struct Emulator {
  // Returns a descriptor or minus an errno.
  long (*open)(dev_t device, int flags);
  long (*read)(int fd, void* buffer, size_t size);
  long (*write)(int fd, const void* buffer, size_t size);
  // May return kNotOurs, but never waits.
  long (*ioctl)(int fd, unsigned long request, void* argument);
  NetlinkCalls netlink;
  // These report what the real calls did or are about to do.
  void (*duplicated)(int from, int to);
  void (*closing)(unsigned first, unsigned last);
  // The character device that the descriptor poses as, or 0.
  dev_t (*device_number)(int fd);
  // Brings a file in the run's directory up to date, if it is a counter.
  void (*render_counter)(const char* path);
  // For SIGSEGV and SIGBUS.
  int (*fault_sigaction)(int signal, const struct sigaction* action, struct sigaction* old);
  void (*signal_mask_changed)();
  // Unless the first returns true, the other two are not called.
  bool (*before_fork)();
  void (*after_fork_in_parent)();
  void (*after_fork_in_child)();
};

// The emulator's one export. Null if the run is over.
using AttachFunction = const Emulator* (*)(const Preloaded* preloaded);
inline constexpr const char* kAttachSymbol = "urxe_attach";

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_EMULATOR_API_H_
