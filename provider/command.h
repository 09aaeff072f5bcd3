// Writing a uverbs command. These return 0 or an errno, which they leave in errno too.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include <infiniband/verbs.h>

#include "kabi/urxe.h"
#include "kabi/uverbs.h"
#include "provider/quarantine.h"

namespace urxe::provider {

// The emulator refuses kNoHandle, and explains it.
template <typename Object>
uint32_t HandleOf(const Object* object) {
  return object != nullptr ? object->handle : kabi::kNoHandle;
}

// The kernel's fields are narrower. A value that does not fit must not wrap into a valid one.
inline uint8_t Narrow(uint32_t value) { return std::min<uint32_t>(value, UINT8_MAX); }

// For what no command has a field for.
inline std::nullptr_t Refuse(int error) {
  errno = error;
  return nullptr;
}

// Zeroed. On failure errno is ENOMEM.
template <typename T>
std::unique_ptr<T> Allocate() {
  return std::unique_ptr<T>(new (std::nothrow) T{});
}

// Many of the kernel's structs end in a flexible array, and so cannot be followed by a member.
template <typename... Parts>
class Concatenation {
 public:
  explicit Concatenation(const Parts&... parts) {
    std::byte* at = bytes_.data();
    ((std::memcpy(at, &parts, sizeof(Parts)), at += sizeof(Parts)), ...);
  }

  int WriteTo(const ibv_context* context) const {
    if (IsClosed(context)) return RefuseClosed(context);
    return write(context->cmd_fd, bytes_.data(), bytes_.size()) < 0 ? errno : 0;
  }

 private:
  alignas(uint64_t) std::array<std::byte, (sizeof(Parts) + ...)> bytes_;
};

// A command without a response.
template <typename Request>
int Execute(const ibv_context* context, uint32_t number, const Request& request) {
  const ib_uverbs_cmd_hdr header{number, (sizeof(header) + sizeof(request)) / 4, 0};
  return Concatenation(header, request).WriteTo(context);
}

template <typename Request, typename Response, typename... Driver>
int Execute(const ibv_context* context, uint32_t number, Request request, Response& response,
            const Driver&... driver) {
  request.response = reinterpret_cast<uintptr_t>(&response);
  const ib_uverbs_cmd_hdr header{number,
                                 (sizeof(header) + (sizeof(request) + ... + sizeof(Driver))) / 4,
                                 sizeof(response) / 4};
  return Concatenation(header, request, driver...).WriteTo(context);
}

// Frees the object, unless the command that destroys it is refused.
template <typename Object>
int Destroy(const ibv_context* context, uint32_t number, uint32_t handle, Object* object) {
  const int error = Execute(context, number, kabi::Handle{handle});
  if (error == 0) Retire(object);
  return error;
}

// The driver's part of the response, if any, is what lies beyond `core_size`.
template <typename Request, typename Response, typename... Driver>
int ExecuteExtended(const ibv_context* context, uint32_t number, const Request& request,
                    Response& response, size_t core_size, const Driver&... driver) {
  const ib_uverbs_cmd_hdr header{number | IB_USER_VERBS_CMD_FLAG_EXTENDED, sizeof(request) / 8,
                                 static_cast<uint16_t>(core_size / 8)};
  const ib_uverbs_ex_cmd_hdr extension{reinterpret_cast<uintptr_t>(&response),
                                       (0 + ... + sizeof(Driver)) / 8,
                                       static_cast<uint16_t>((sizeof(response) - core_size) / 8)};
  return Concatenation(header, extension, request, driver...).WriteTo(context);
}

}  // namespace urxe::provider
