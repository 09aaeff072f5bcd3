#include <sys/ioctl.h>
#include <sys/mman.h>

#include <list>

#include "tests/fuzz/uverbs_commands.h"

namespace urxe::fuzz {
namespace {

// Each attribute may be left out, repeated or given a wrong length, but keeps its kind. So one that
// the device takes for a pointer is one.
class Method {
 public:
  Method(Objects& objects, uint16_t object, uint16_t id)
      : objects_(objects), input_(objects.input), object_(object), id_(id) {}

  template <typename T = uint64_t>
  Method& In(uint16_t id, std::type_identity_t<T> usual) {
    return Bytes(id, BytesOf(input_.Near(usual)));
  }
  Method& Bytes(uint16_t id, Data bytes) {
    if (input_.Rarely()) bytes.resize(input_.Below(bytes.size() + 16));
    const Data& kept = inputs_.emplace_back(std::move(bytes));
    if (kept.size() <= sizeof(uint64_t))
      return Add(id, kept.size(), memory::Padded<uint64_t>(kept));
    return Add(id, kept.size(),
               input_.Rarely() ? arena::kEnd : reinterpret_cast<uintptr_t>(kept.data()));
  }
  Method& Out(uint16_t id, uint16_t size = sizeof(uint32_t)) {
    return Add(id, input_.Near(size), objects_.Pointer());
  }
  // An old or a new one, or a descriptor.
  Method& Object(uint16_t id, int64_t handle = 0) {
    return Add(id, input_.Near<uint16_t>(0), input_.Near(handle));
  }
  // For one that is optional.
  Method& Perhaps() {
    if (!attributes_.empty() && input_.Either()) attributes_.pop_back();
    return *this;
  }
  Method& Driver(Data request) {
    if (!request.empty()) Bytes(UVERBS_ATTR_UHW_IN, std::move(request));
    return Out(UVERBS_ATTR_UHW_OUT, 32);
  }

  void Call(int fd) {
    if (input_.Rarely()) Add(0x100 + input_.Any<uint8_t>(), 0, 0);
    if (!attributes_.empty() && input_.Rarely()) {
      const auto chosen = attributes_.begin() + input_.Below(attributes_.size());
      const uint32_t harm = input_.Below(4);
      if (harm == 0) chosen->flags = input_.Any<uint16_t>();
      if (harm == 1) chosen->attr_data.reserved = input_.Any<uint16_t>();
      if (harm == 2) attributes_.push_back(*chosen);
      if (harm == 3) attributes_.erase(chosen);
    }
    const auto list = std::as_bytes(std::span(attributes_));
    const Header valid{static_cast<uint16_t>(sizeof(Header) + list.size()), 0, 0,
                       static_cast<uint16_t>(attributes_.size()),           0, RDMA_DRIVER_RXE};
    Header header = input_.Scribbled(valid);
    header.object_id = object_;
    header.method_id = id_;
    header.num_attrs = std::min(header.num_attrs, valid.num_attrs);
    Data argument = BytesOf(header);
    Append(argument, list);
    const bool accepted = Emulator().ioctl(fd, RDMA_VERBS_IOCTL, argument.data()) == 0;
    Count(accepted ? "ioctls accepted" : "ioctls refused");
  }

 private:
  using Header = ib_uverbs_ioctl_hdr;

  Method& Add(uint16_t id, uint16_t size, uint64_t data) {
    attributes_.push_back({id, size, UVERBS_ATTR_F_MANDATORY, {}, {data}});
    return *this;
  }

  Objects& objects_;
  Input& input_;
  uint16_t object_;
  uint16_t id_;
  std::vector<ib_uverbs_attr> attributes_;
  std::list<Data> inputs_;
};

void Context(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_DEVICE,
         o.input.Pick({UVERBS_METHOD_GET_CONTEXT, UVERBS_METHOD_QUERY_CONTEXT}))
      .Out(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS)
      .Out(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, 8)
      .Driver(o.Greeting())
      .Call(fd);
}

void AsyncEvents(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC).Object(0).Call(fd);
}

void Handles(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES)
      .In(UVERBS_ATTR_INFO_OBJECT_ID, o.input.Below(16))
      .Out(UVERBS_ATTR_INFO_TOTAL_HANDLES)
      .Out(UVERBS_ATTR_INFO_HANDLES_LIST)
      .Call(fd);
}

void Port(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT)
      .In(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 1)
      .Out(UVERBS_ATTR_QUERY_PORT_RESP, sizeof(ib_uverbs_query_port_resp_ex))
      .Call(fd);
}

void Gid(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY)
      .In(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, 1)
      .In(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, 0)
      .In(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, 0)
      .Out(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, sizeof(ib_uverbs_gid_entry))
      .Call(fd);
}

void GidTable(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE)
      .In(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, sizeof(ib_uverbs_gid_entry))
      .In(UVERBS_ATTR_QUERY_GID_TABLE_FLAGS, 0)
      .Out(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, 4 * sizeof(ib_uverbs_gid_entry))
      .Out(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, 8)
      .Call(fd);
}

// The handle is attribute 0, and any response attribute 1.
void Destroy(Objects& o, int fd) {
  struct Way {
    uint16_t object;
    uint16_t method;
    uint16_t response_size = 0;
  };
  const Way way = o.input.Pick<Way>({{UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY},
                                     {UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY},
                                     {UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY},
                                     {UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY},
                                     {UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY},
                                     {UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE},
                                     {UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, 8},
                                     {UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY, 4},
                                     {UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, 4}});
  Method method(o, way.object, way.method);
  method.Object(0, o.Handle());
  if (way.response_size != 0) method.Out(1, way.response_size);
  method.Call(fd);
}

void Advise(Objects& o, int fd) {
  Data list;
  do {
    Append(list, BytesOf(ib_uverbs_sge{o.Pointer(), o.input.Near(4096U), o.input.Near(o.mr.lkey)}));
  } while (o.input.Either());
  Method(o, UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR)
      .Object(UVERBS_ATTR_ADVISE_MR_PD_HANDLE, o.Pd())
      .In(UVERBS_ATTR_ADVISE_MR_ADVICE, o.input.Below(4))
      .In(UVERBS_ATTR_ADVISE_MR_FLAGS, o.input.Below(2))
      .Bytes(UVERBS_ATTR_ADVISE_MR_SGE_LIST, list)
      .Call(fd);
}

void QueryMr(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR)
      .Object(UVERBS_ATTR_QUERY_MR_HANDLE, o.Handle(o.mr.mr_handle))
      .Out(UVERBS_ATTR_QUERY_MR_RESP_LKEY)
      .Out(UVERBS_ATTR_QUERY_MR_RESP_RKEY)
      .Out(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, 8)
      .Out(UVERBS_ATTR_QUERY_MR_RESP_IOVA, 8)
      .Call(fd);
}

void AllocateDm(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC)
      .Object(UVERBS_ATTR_ALLOC_DM_HANDLE)
      .In(UVERBS_ATTR_ALLOC_DM_LENGTH, 64)
      .In<uint32_t>(UVERBS_ATTR_ALLOC_DM_ALIGNMENT, 0)
      .Call(fd);
}

void RegisterDm(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG)
      .Object(UVERBS_ATTR_REG_DM_MR_HANDLE)
      .In(UVERBS_ATTR_REG_DM_MR_OFFSET, 0)
      .In(UVERBS_ATTR_REG_DM_MR_LENGTH, 64)
      .Object(UVERBS_ATTR_REG_DM_MR_PD_HANDLE, o.Pd())
      .In(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, o.Access() ^ kabi::kAccessZeroBased)
      .Object(UVERBS_ATTR_REG_DM_MR_DM_HANDLE, o.Handle())
      .Out(UVERBS_ATTR_REG_DM_MR_RESP_LKEY)
      .Out(UVERBS_ATTR_REG_DM_MR_RESP_RKEY)
      .Call(fd);
}

void RegisterDmaBuf(Objects& o, int fd) {
  static const Fd memory(memfd_create("fuzz", 0));
  Must(Resize(*memory, 1 << 16));
  Method(o, UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR)
      .Object(UVERBS_ATTR_REG_DMABUF_MR_HANDLE)
      .Object(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, o.Pd())
      .In(UVERBS_ATTR_REG_DMABUF_MR_OFFSET, 0)
      .In(UVERBS_ATTR_REG_DMABUF_MR_LENGTH, 64)
      .In(UVERBS_ATTR_REG_DMABUF_MR_IOVA, 0)
      .In<uint32_t>(UVERBS_ATTR_REG_DMABUF_MR_FD, *memory)
      .In(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, kabi::kAccessLocalWrite)
      .Out(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY)
      .Out(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY)
      .Call(fd);
}

void CreateCq(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE)
      .Object(UVERBS_ATTR_CREATE_CQ_HANDLE)
      .In<uint32_t>(UVERBS_ATTR_CREATE_CQ_CQE, 4)
      .In(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, 0)
      .Object(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, o.channel)
      .In<uint32_t>(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, 0)
      .In(UVERBS_ATTR_CREATE_CQ_FLAGS, o.input.Below(5))
      .Out(UVERBS_ATTR_CREATE_CQ_RESP_CQE)
      .Object(UVERBS_ATTR_CREATE_CQ_EVENT_FD, o.AsyncFd())
      .Driver(o.Queue())
      .Call(fd);
}

void CreateSrq(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE)
      .Object(UVERBS_ATTR_CREATE_SRQ_HANDLE)
      .Object(UVERBS_ATTR_CREATE_SRQ_PD_HANDLE, o.Pd())
      .In(UVERBS_ATTR_CREATE_SRQ_TYPE, o.input.Below(4))
      .In(UVERBS_ATTR_CREATE_SRQ_USER_HANDLE, 0)
      .In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_WR, 4)
      .In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_SGE, 1)
      .In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_LIMIT, 0)
      .Object(UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE, o.Xrcd())
      .Perhaps()
      .Object(UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE, o.Cq())
      .Out(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR)
      .Out(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE)
      .Out(UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM)
      .Driver(o.Queue())
      .Call(fd);
}

void CreateQp(Objects& o, int fd) {
  Method(o, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE)
      .Object(UVERBS_ATTR_CREATE_QP_HANDLE)
      .Object(UVERBS_ATTR_CREATE_QP_XRCD_HANDLE, o.Xrcd())
      .Perhaps()
      .Object(UVERBS_ATTR_CREATE_QP_PD_HANDLE, o.Pd())
      .Object(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, o.Srq())
      .Perhaps()
      .Object(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, o.Cq())
      .Object(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, o.Cq())
      .In(UVERBS_ATTR_CREATE_QP_USER_HANDLE, 0)
      .Bytes(UVERBS_ATTR_CREATE_QP_CAP, BytesOf(o.input.Scribbled(ib_uverbs_qp_cap{4, 4, 1, 1})))
      .In(UVERBS_ATTR_CREATE_QP_TYPE, o.QpType())
      .In(UVERBS_ATTR_CREATE_QP_FLAGS, 0)
      .Out(UVERBS_ATTR_CREATE_QP_RESP_CAP, sizeof(ib_uverbs_qp_cap))
      .Out(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM)
      .Driver(o.Queue())
      .Call(fd);
}

void Unknown(Objects& o, int fd) {
  Method(o, o.input.Any<uint8_t>(), o.input.Any<uint8_t>()).Call(fd);
}

}  // namespace

void InvokeCommand(Objects& o, int fd) {
  Command command = PickCommand(o);
  Method(o, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE)
      .Bytes(UVERBS_ATTR_WRITE_CMD, BytesOf(uint64_t{command.number}))
      .Bytes(UVERBS_ATTR_CORE_IN, std::move(command.request))
      .Out(UVERBS_ATTR_CORE_OUT, 384)
      .Driver(std::move(command.driver))
      .Call(fd);
}

void CallMethod(Objects& o, int fd) {
  o.input.Pick({Context, AsyncEvents, Handles, Port, Gid, GidTable, Destroy, Advise, QueryMr,
                AllocateDm, RegisterDmaBuf, RegisterDm, CreateCq, CreateSrq, CreateQp, Unknown})(
      o, fd);
}

}  // namespace urxe::fuzz
