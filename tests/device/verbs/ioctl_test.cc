// RDMA_VERBS_IOCTL, well and badly formed. The errnos are those of Linux 6.12.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr uint16_t kUnknownId = 0x1e;
constexpr uint32_t kUnknownHandle = 0x7654321;

// In C++ the kernel's header, which ends in an array, cannot be a member.
struct Call {
  uint16_t length;
  uint16_t object;
  uint16_t method;
  uint16_t count;
  uint64_t reserved1;
  uint32_t driver;
  uint32_t reserved2;
  std::array<ib_uverbs_attr, 300> attributes;

  void Add(const ib_uverbs_attr& attribute) {
    attributes.at(count++) = attribute;
    length += sizeof(attribute);
  }
};
static_assert(offsetof(Call, attributes) == sizeof(ib_uverbs_ioctl_hdr));

ib_uverbs_attr Value(uint16_t id, uint64_t value, uint16_t size) {
  return {.attr_id = id, .len = size, .flags = UVERBS_ATTR_F_MANDATORY, .data = value};
}

ib_uverbs_attr Handle(uint16_t id, uint64_t handle) { return Value(id, handle, 0); }

template <typename T>
ib_uverbs_attr Pointer(uint16_t id, T* object) {
  return Value(id, reinterpret_cast<uintptr_t>(object), sizeof(T));
}

class IoctlTest : public testing::Test {
 protected:
  // Only netlink tells the driver's id, and a call with another is refused.
  void SetUp() override {
    while (ErrorOf(QueryPort()) != 0) ASSERT_LT(++driver_, 64);
    port_ = {};
  }

  void TearDown() override {
    auto [client, server] = ConnectedPair({.pd = pd_});
    client.Post({IBV_WR_RDMA_WRITE});
    EXPECT_THAT(client.NextCompletion(), Succeeded()) << "the context no longer works";
  }

  Call Make(uint16_t object, uint16_t method,
            std::initializer_list<ib_uverbs_attr> attributes = {}) const {
    Call call = {.length = sizeof(ib_uverbs_ioctl_hdr),
                 .object = object,
                 .method = method,
                 .driver = driver_};
    for (const ib_uverbs_attr& attribute : attributes) call.Add(attribute);
    return call;
  }

  int Run(Call& call) const { return ioctl(fd_, RDMA_VERBS_IOCTL, &call) == 0 ? 0 : errno; }
  int ErrorOf(Call call) const { return Run(call); }

  Call QueryPort() {
    return Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT,
                {Value(UVERBS_ATTR_QUERY_PORT_PORT_NUM, kPort, 8),
                 Pointer(UVERBS_ATTR_QUERY_PORT_RESP, &port_)});
  }

  int ErrorOfQuery(const std::function<void(Call&)>& change) {
    Call call = QueryPort();
    change(call);
    return Run(call);
  }

  Call DestroyPd(uint64_t handle) const {
    return Make(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY,
                {Handle(UVERBS_ATTR_DESTROY_PD_HANDLE, handle)});
  }

  // The command that `write` would carry, with its response in `handle_`.
  Call InvokeAllocPd() {
    return Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE,
                {Value(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_ALLOC_PD, 8),
                 Value(UVERBS_ATTR_CORE_IN, 0, 8), Pointer(UVERBS_ATTR_CORE_OUT, &handle_)});
  }

  Call CreateCq(const ib_uverbs_attr& granted) {
    return Make(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
                {Handle(UVERBS_ATTR_CREATE_CQ_HANDLE, 0), Value(UVERBS_ATTR_CREATE_CQ_CQE, 10, 4),
                 Value(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, 0, 8),
                 Value(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, 0, 4),
                 Pointer(UVERBS_ATTR_UHW_OUT, &driver_response_), granted});
  }

  // Of the objects of one kind in the context.
  std::vector<uint32_t> Handles(uint16_t object) const {
    std::array<uint32_t, 16> handles = {};
    uint32_t count = 0;
    CheckError(ErrorOf(Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES,
                            {Value(UVERBS_ATTR_INFO_OBJECT_ID, object, 8),
                             Pointer(UVERBS_ATTR_INFO_TOTAL_HANDLES, &count),
                             Pointer(UVERBS_ATTR_INFO_HANDLES_LIST, &handles)})),
               "listing handles");
    return {handles.begin(), handles.begin() + count};
  }

  const Pd pd_;
  int fd_ = pd_.device().get()->cmd_fd;
  uint32_t driver_ = 0;
  ib_uverbs_query_port_resp_ex port_ = {};
  uint32_t handle_ = kUnknownHandle;
  std::array<uint64_t, 32> driver_response_ = {};
};

TEST_F(IoctlTest, AnOutputIsFilledAndMarked) {
  Call call = QueryPort();

  ASSERT_EQ(Run(call), 0);

  EXPECT_EQ(port_.legacy_resp.state, IBV_PORT_ACTIVE);
  EXPECT_EQ(call.attributes[0].flags, UVERBS_ATTR_F_MANDATORY);
  EXPECT_EQ(call.attributes[1].flags, UVERBS_ATTR_F_MANDATORY | UVERBS_ATTR_F_VALID_OUTPUT);
}

TEST_F(IoctlTest, TheLengthMustMatchTheAttributesAndFitInAPage) {
  const auto pad_to = [](size_t count) {
    return [count](Call& call) {
      while (call.count < count) call.Add({.attr_id = kUnknownId});
    };
  };

  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.length += 8; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.length = 0; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { ++call.count; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery(pad_to(254)), 0);
  EXPECT_EQ(ErrorOfQuery(pad_to(255)), EINVAL);
}

TEST_F(IoctlTest, TheRestOfTheHeader) {
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.reserved1 = 1; }), EPROTONOSUPPORT);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.reserved2 = 1; }), EPROTONOSUPPORT);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.driver = 1000; }), EINVAL);
}

TEST_F(IoctlTest, UnknownObjectsAndMethods) {
  for (const uint16_t id : {kUnknownId, uint16_t{0x1007}, uint16_t{0xffff}}) {
    EXPECT_EQ(ErrorOf(Make(id, 0)), EPROTONOSUPPORT) << id;
    EXPECT_EQ(ErrorOf(Make(UVERBS_OBJECT_DEVICE, id)), EPROTONOSUPPORT) << id;
  }
  EXPECT_EQ(ErrorOf(Make(UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_CREATE)), EPROTONOSUPPORT);
  EXPECT_EQ(ErrorOf(Make(UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE)), EPROTONOSUPPORT);
}

TEST_F(IoctlTest, AnUnknownAttributeMattersOnlyIfItIsMandatory) {
  for (const uint16_t id : {kUnknownId, uint16_t{0x1007}}) {
    Call call = QueryPort();
    call.Add({.attr_id = id, .len = 1000, .data = 1});
    EXPECT_EQ(Run(call), 0);
    EXPECT_EQ(call.attributes[2].flags, 0);

    call.attributes[2].flags = UVERBS_ATTR_F_MANDATORY;
    EXPECT_EQ(Run(call), EPROTONOSUPPORT);
  }
}

TEST_F(IoctlTest, EachAttributeThatTheMethodNeedsComesOnce) {
  EXPECT_EQ(
      ErrorOf(Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, {QueryPort().attributes[0]})),
      EINVAL);
  EXPECT_EQ(
      ErrorOf(Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, {QueryPort().attributes[1]})),
      EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.Add(call.attributes[0]); }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { std::swap(call.attributes[0], call.attributes[1]); }), 0);
}

TEST_F(IoctlTest, AnAttributeHasItsSizeAndNoReservedBits) {
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[0].len = 4; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[0].len = 16; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[1].len = 8; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[0].attr_data.reserved = 1; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[1].attr_data.reserved = 1; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[0].data = 2; }), EINVAL);
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[0].data = 0x100 | kPort; }), EINVAL);
}

TEST_F(IoctlTest, AnOutputThatIsLongerThanTheKernelKnowsIsCleared) {
  std::array<uint8_t, 256> room = {};
  room.fill(0xff);
  Call call = QueryPort();
  call.attributes[1] = Pointer(UVERBS_ATTR_QUERY_PORT_RESP, &room);
  call.attributes[1].len = 200;

  ASSERT_EQ(Run(call), 0);

  EXPECT_THAT(std::vector(room.begin() + 100, room.begin() + 200), testing::Each(0));
  EXPECT_THAT(std::vector(room.begin() + 200, room.end()), testing::Each(0xff));
}

TEST_F(IoctlTest, BadPointersAreEfault) {
  const Mapping pages(2 * kPage);
  ASSERT_EQ(mprotect(pages.data() + kPage, kPage, PROT_NONE), 0);
  const Call valid = QueryPort();
  uint8_t* const header_alone = pages.data() + kPage - sizeof(ib_uverbs_ioctl_hdr);
  memcpy(header_alone, &valid, sizeof(ib_uverbs_ioctl_hdr));

  for (uint8_t* call : {pages.data() + kPage, header_alone}) {
    EXPECT_EQ(ioctl(fd_, RDMA_VERBS_IOCTL, call), -1);
    EXPECT_EQ(errno, EFAULT);
  }
  EXPECT_EQ(ErrorOfQuery([](Call& call) { call.attributes[1].data = 8; }), EFAULT);
}

TEST_F(IoctlTest, AnotherRequestIsEnotty) {
  Call call = QueryPort();

  EXPECT_EQ(ioctl(fd_, _IOWR(RDMA_IOCTL_MAGIC, 2, ib_uverbs_ioctl_hdr), &call), -1);
  EXPECT_EQ(errno, ENOTTY);
}

TEST_F(IoctlTest, AHandleMustExistAndBeOfTheRightKind) {
  const Cq cq(pd_.device(), 1);
  const Region region(pd_, Mapping(kPage));
  Call with_length = DestroyPd(pd_.get()->handle);
  with_length.attributes[0].len = 4;

  EXPECT_EQ(ErrorOf(DestroyPd(kUnknownHandle)), ENOENT);
  EXPECT_EQ(ErrorOf(DestroyPd(uint64_t{1} << 32 | pd_.get()->handle)), ENOENT);
  EXPECT_EQ(ErrorOf(DestroyPd(UINT64_MAX)), EINVAL);
  EXPECT_EQ(ErrorOf(DestroyPd(cq.get()->handle)), EINVAL);
  EXPECT_EQ(ErrorOf(with_length), EINVAL);
  EXPECT_EQ(ErrorOf(DestroyPd(pd_.get()->handle)), EBUSY);
}

TEST_F(IoctlTest, ACommandOfWriteCanBeInvokedAndSharesItsObjects) {
  ASSERT_EQ(ErrorOf(InvokeAllocPd()), 0);

  EXPECT_THAT(Handles(UVERBS_OBJECT_PD), testing::UnorderedElementsAre(pd_.get()->handle, handle_));
  EXPECT_EQ(ErrorOf(DestroyPd(handle_)), 0);
  EXPECT_EQ(ErrorOf(DestroyPd(handle_)), ENOENT);
}

TEST_F(IoctlTest, AnInvokedCommandIsCheckedToo) {
  Call unknown = InvokeAllocPd();
  unknown.attributes[0].data = 0xfe;
  Call short_request = InvokeAllocPd();
  short_request.attributes[1].len = 4;
  Call short_response = InvokeAllocPd();
  short_response.attributes[2].len = 2;
  Call bad_response = InvokeAllocPd();
  bad_response.attributes[2].data = 8;

  EXPECT_EQ(ErrorOf(unknown), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(short_request), ENOSPC);
  EXPECT_EQ(ErrorOf(short_response), ENOSPC);
  EXPECT_EQ(ErrorOf(bad_response), EFAULT);
  EXPECT_THAT(Handles(UVERBS_OBJECT_PD), testing::ElementsAre(pd_.get()->handle));
}

// libibverbs asks this way whether to send every command by ioctl.
TEST_F(IoctlTest, AnInvokedCommandWithoutBuffersIsEnospc) {
  EXPECT_EQ(ErrorOf(Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE,
                         {Value(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_QUERY_DEVICE, 8)})),
            ENOSPC);
}

TEST_F(IoctlTest, ANewObjectsHandleComesBackInItsAttribute) {
  uint32_t granted = 0;
  ib_uverbs_destroy_cq_resp events = {};
  Call call = CreateCq(Pointer(UVERBS_ATTR_CREATE_CQ_RESP_CQE, &granted));

  ASSERT_EQ(Run(call), 0);

  EXPECT_GE(granted, 10);
  EXPECT_THAT(Handles(UVERBS_OBJECT_CQ), testing::ElementsAre(call.attributes[0].data));
  EXPECT_EQ(ErrorOf(Make(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY,
                         {Handle(UVERBS_ATTR_DESTROY_CQ_HANDLE, call.attributes[0].data),
                          Pointer(UVERBS_ATTR_DESTROY_CQ_RESP, &events)})),
            0);
}

TEST_F(IoctlTest, AFailedCreationLeavesNoObject) {
  uint32_t granted = 0;
  const Call valid = CreateCq(Pointer(UVERBS_ATTR_CREATE_CQ_RESP_CQE, &granted));
  const auto error_with = [&](const ib_uverbs_attr& extra) {
    Call call = valid;
    call.Add(extra);
    return Run(call);
  };

  EXPECT_EQ(ErrorOf(CreateCq(Value(UVERBS_ATTR_CREATE_CQ_RESP_CQE, /*value=*/8, 4))), EFAULT);
  EXPECT_EQ(error_with(Value(kUnknownId, 0, 0)), EPROTONOSUPPORT);
  EXPECT_EQ(error_with(Value(UVERBS_ATTR_CREATE_CQ_FLAGS, 1 << 20, 4)), EINVAL);
  EXPECT_EQ(error_with(Handle(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, 1'000'000)), EBADF);
  EXPECT_EQ(error_with(Handle(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, TemporaryFile(0).get())), EBADF);
  EXPECT_EQ(error_with(Handle(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, pd_.device().get()->async_fd)),
            EBADF);
  EXPECT_THAT(Handles(UVERBS_OBJECT_CQ), testing::IsEmpty());
}

TEST_F(IoctlTest, AContextIsMadeOnceAndBeforeAnyObject) {
  const Fd fresh(open(
      (std::string("/dev/infiniband/") + pd_.device().get()->device->dev_name).c_str(), O_RDWR));
  uint32_t vectors = 0;
  const Call get = Make(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT,
                        {Pointer(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, &vectors),
                         Pointer(UVERBS_ATTR_UHW_OUT, &driver_response_)});
  EXPECT_EQ(ErrorOf(get), EINVAL);
  fd_ = fresh.get();

  EXPECT_EQ(ErrorOf(QueryPort()), EINVAL);
  EXPECT_EQ(ErrorOf(InvokeAllocPd()), EINVAL);
  ASSERT_EQ(ErrorOf(get), 0);

  EXPECT_EQ(vectors, pd_.device().get()->num_comp_vectors);
  EXPECT_EQ(ErrorOf(InvokeAllocPd()), 0);
}

}  // namespace
}  // namespace urxe::test
