// Between the library that every process of a run preloads, and the emulator, which that loads
// when a process first touches RDMA.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdint>

namespace urxe::kernel {

// That of our devices, which no machine is likely to have.
inline constexpr const char* kPciDomain = "00e0:";

// Names the run's directory. It has sys/ and dev/ as the program sees them, and lib/.
inline constexpr const char* kRunVariable = "URXE_RUN";
// This file is in that directory if the run has --explain.
inline constexpr const char* kExplainInRun = "/explain";
inline constexpr const char* kPreloadInRun = "/lib/liburxe-preload.so";
inline constexpr const char* kEmulatorInRun = "/lib/liburxe-emulator.so";
// The run lasts while any process has a lock on that file. They inherit one at this descriptor or
// soon after, out of the way of those that shell scripts choose.
inline constexpr const char* kStateInRun = "/state";
inline constexpr int kRunLockFd = 100;

// The emulator marks its descriptors in an array of this size, so that a call on any other costs
// one load and stays async-signal-safe.
inline constexpr int kMostDescriptors = 1 << 20;

// 0 for none. It changes when the number is given to another of our files.
using Mark = std::atomic<uint8_t>;
// On a descriptor that the emulator has for itself.
inline constexpr uint8_t kOwnMark = UINT8_MAX;

struct Preloaded {
  const char* run_directory;
  Mark* marks;
  // Set while MemoryCalls are wanted.
  std::atomic<bool>* any_pin;
  // Says why the emulator cannot start, if the run has --explain.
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

struct RealCall {
  void* operator()() const { return make(context); }

  void* (*make)(const void* context);
  const void* context;
};

// These keep pinned pages alive through the calls that would unmap or discard them.
struct MemoryCalls {
  // These come before munmap, madvise and shmdt. If `advising` is false, that call is not made.
  void (*unmapping)(const void* start, size_t size);
  bool (*advising)(const void* start, size_t size, int advice);
  void (*detaching)(const void* start);
  // These make the call, and return what it does. `target` is that of MREMAP_FIXED, or null.
  void* (*map_over)(const void* start, size_t size, RealCall call);
  void* (*remap)(const void* start, size_t old_size, size_t size, const void* target,
                 RealCall call);
  // For the blocks of glibc's malloc.
  void (*free)(void* block, void (*real)(void*));
  void* (*reallocate)(void* block, size_t size, void* (*real)(void*, size_t));
};

// What liburxe-check.so tells of the objects that libibverbs and librdmacm make by themselves. Each
// is as in emulator/check/lifetimes.h or events.h.
struct LibraryCalls {
  enum class Object { kCmId, kEventChannel, kCompletionChannel };
  void (*created)(const void* object, Object kind);
  bool (*check_alive)(const void* object, bool destroying);
  void (*destroyed)(const void* object);
  void (*busy)(const void* object);
  void* (*event_taken)(void* event, size_t size, const void* id);
  void* (*acknowledging)(void* event);
  void* (*take_unacknowledged)(const void* id, const void* own_event);
};

struct Emulator {
  // Returns a descriptor or minus an errno.
  long (*open)(dev_t device, int flags);
  long (*read)(int fd, void* buffer, size_t size);
  long (*write)(int fd, const void* buffer, size_t size);
  // May return kNotOurs, but never waits.
  long (*ioctl)(int fd, unsigned long request, void* argument);
  NetlinkCalls netlink;
  const MemoryCalls* memory;
  // Null unless the run is checked.
  const LibraryCalls* (*library_calls)();
  // As memcpy. False if the program's pointer is bad.
  bool (*copy_in)(void* to, const void* from, size_t size);
  // These report what the real calls did or are about to do.
  void (*duplicated)(int from, int to);
  void (*closing)(unsigned first, unsigned last);
  // The lowest of the emulator's own descriptors from `first` on, or -1.
  int (*next_own)(int first);
  // Gives up the number of one of those, and leaves it open. False if no other is free.
  bool (*vacate)(int fd);
  // The character device that the descriptor poses as, or 0.
  dev_t (*device_number)(int fd);
  // Brings a file in the run's directory up to date, if it is a counter.
  void (*render_counter)(const char* path);
  // As MountTree. Returns 0 or an errno.
  int (*mount_tree)();
  // For SIGSEGV and SIGBUS.
  int (*fault_sigaction)(int signal, const struct sigaction* action, struct sigaction* old);
  void (*signal_mask_changed)();
  // The process must now end with the program's last thread.
  void (*first_thread_ended)();
  // Unless the first returns true, the others are not called.
  bool (*before_fork)();
  void (*after_fork_in_parent)();
  void (*after_fork_in_child)();
  // These come inside all other fork handlers, which may unmap or wait for a thread that does.
  void (*lock_pages)();
  void (*unlock_pages)();
};

// The emulator's one export. Null if the run is over.
using AttachFunction = const Emulator* (*)(const Preloaded* preloaded);
inline constexpr const char* kAttachSymbol = "urxe_attach";

}  // namespace urxe::kernel
