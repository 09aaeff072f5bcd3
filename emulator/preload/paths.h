// The paths of RDMA in /sys and /dev lead into the run's directory. That hides the host's devices.
#pragma once

#include <sys/types.h>

#include <array>
#include <climits>

namespace urxe::preload {

bool IsRdmaPath(const char* path);

// That also holds for the network interfaces of a cluster, which are links.
bool MayLeadIntoRun(const char* path);

// The character device that an RDMA path poses as, or 0.
dev_t DeviceNumberOf(const char* path);

using PathBuffer = std::array<char, PATH_MAX>;

// Where an RDMA path really is. If that is too long, the result names no file.
const char* Relocate(const char* path, PathBuffer& buffer);

// Takes the run's directory off the front of a relocated path, in place.
void Restore(char* path);

// A counter is rendered when someone is about to open it, by whatever path. `directory` is as
// openat takes it.
void RenderIfCounter(int directory, const char* path);

// Not inlined, so that other paths do not pay for the buffer's stack.
template <typename Call>
[[gnu::noinline]] auto CallRelocated(const char* path, Call call) {
  PathBuffer buffer;
  return call(Relocate(path, buffer));
}

// Calls `call` with the path that the kernel should see.
template <typename Call>
auto WithRealPath(const char* path, Call call) {
  return IsRdmaPath(path) ? CallRelocated(path, call) : call(path);
}

// The same for a call that is going to open a file.
template <typename Call>
auto WithFreshPath(int directory, const char* path, Call call) {
  RenderIfCounter(directory, path);
  return WithRealPath(path, call);
}

}  // namespace urxe::preload
