// The paths of RDMA in /sys and /dev lead into the run's directory. That hides the host's devices.
#pragma once

#include <sys/types.h>

#include <array>
#include <climits>

namespace urxe::preload {

bool IsRdmaPath(const char* path);

// That also holds for the network interfaces of a cluster, which are links.
bool MayLeadIntoRun(const char* path);

// The character device that a path poses as, or 0. Here and below, `directory` is as openat takes
// it.
dev_t DeviceNumberOf(int directory, const char* path);

using PathBuffer = std::array<char, PATH_MAX>;

// Whether it may be an RDMA path from some directory. That is seldom so.
bool HasRdmaName(const char* path);

// Where a path really is. If that is too long, the result names no file.
const char* Relocate(int directory, const char* path, PathBuffer& buffer);

// The length of the run's directory, if this is a relocated path, and else 0.
size_t RelocationOf(const char* path);
// Takes the run's directory off the front of a relocated path, in place.
void Restore(char* path);

// A counter is rendered when someone is about to open it, by whatever path.
void RenderIfCounter(int directory, const char* path);

// Not inlined, so that other paths do not pay for the buffer's stack.
template <typename Call>
[[gnu::noinline]] auto CallRelocated(int directory, const char* path, Call call) {
  PathBuffer buffer;
  return call(Relocate(directory, path, buffer));
}

// Calls `call` with the path that the kernel should see.
template <typename Call>
auto WithRealPath(int directory, const char* path, Call call) {
  return HasRdmaName(path) ? CallRelocated(directory, path, call) : call(path);
}

// The same for a call that is going to open a file.
template <typename Call>
auto WithFreshPath(int directory, const char* path, Call call) {
  RenderIfCounter(directory, path);
  return WithRealPath(directory, path, call);
}

}  // namespace urxe::preload
