#pragma once

#include <sys/ioctl.h>

#include <array>
#include <cerrno>
#include <cstring>

#include <infiniband/verbs.h>

#include "kabi/uverbs.h"
#include "provider/quarantine.h"

namespace urxe::provider {

// A uverbs method, for what `write` has no command for.
class Ioctl {
 public:
  Ioctl(uint16_t object, uint16_t method) : header_{.object_id = object, .method_id = method} {}

  template <typename T>
  Ioctl& In(uint16_t id, const T& value) {
    return InBytes(id, &value, sizeof(value));
  }
  Ioctl& InBytes(uint16_t id, const void* bytes, uint16_t size) {
    uint64_t data = 0;
    if (size > sizeof(data)) return Add(id, size, reinterpret_cast<uintptr_t>(bytes));
    if (size != 0) std::memcpy(&data, bytes, size);
    return Add(id, size, data);
  }
  template <typename T>
  Ioctl& Out(uint16_t id, T& value) {
    return Add(id, sizeof(value), reinterpret_cast<uintptr_t>(&value));
  }
  Ioctl& Handle(uint16_t id, uint32_t handle) { return Add(id, 0, handle); }

  // Returns 0 or an errno, which it leaves in errno too.
  int Execute(const ibv_context* context) {
    if (IsClosed(context)) return RefuseClosed(context);
    header_.length = sizeof(header_) + header_.num_attrs * sizeof(ib_uverbs_attr);
    return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &header_) != 0 ? errno : 0;
  }
  // The same for a method that makes an object, and has its handle as attribute `id`.
  int Create(const ibv_context* context, uint16_t id, uint32_t& handle) {
    const int error = Handle(id, 0).Execute(context);
    handle = attributes_[header_.num_attrs - 1].data;
    return error;
  }

 private:
  // ib_uverbs_ioctl_hdr, without its flexible array.
  struct Header {
    uint16_t length;
    uint16_t object_id;
    uint16_t method_id;
    uint16_t num_attrs;
    std::array<uint64_t, 2> zeros;
  };
  static_assert(sizeof(Header) == sizeof(ib_uverbs_ioctl_hdr));

  Ioctl& Add(uint16_t id, uint16_t size, uint64_t data) {
    attributes_[header_.num_attrs++] = {
        .attr_id = id, .len = size, .flags = UVERBS_ATTR_F_MANDATORY, .data = data};
    return *this;
  }

  Header header_;
  std::array<ib_uverbs_attr, 9> attributes_{};  // As many as REG_DMABUF_MR has.
};

}  // namespace urxe::provider
