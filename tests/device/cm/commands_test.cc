// Commands that librdmacm would never write to /dev/infiniband/rdma_cm. The errnos are Linux's.
// This file cannot use the harness, because rdma_cma.h and the kernel's header clash.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <utility>

#include <rdma/rdma_user_cm.h>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr uint32_t kUnknownId = 0x7fff'fff0;
constexpr uint16_t kRoom = 1024;

template <typename T>
uint64_t AddressOf(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

class CmFile {
 public:
  CmFile() : fd_(open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC | O_NONBLOCK)) {}
  explicit CmFile(Fd fd) : fd_(std::move(fd)) {}

  int fd() const { return fd_.get(); }

  int Write(const void* data, size_t size) const {
    const ssize_t written = write(fd(), data, size);
    if (written < 0) return errno;
    EXPECT_EQ(written, size);
    return 0;
  }

  template <typename Body>
  int Run(uint32_t command, const Body& body, uint16_t out = kRoom,
          uint16_t in = sizeof(Body)) const {
    const struct {
      rdma_ucm_cmd_hdr header;
      Body body;
    } message = {{command, in, out}, body};
    return Write(&message, sizeof(message));
  }

  uint32_t CreateId(uint16_t port_space = RDMA_PS_TCP) const {
    rdma_ucm_create_id_resp created = {};
    CheckError(
        Run(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, AddressOf(&created), port_space}),
        "CREATE_ID");
    return created.id;
  }

 private:
  Fd fd_;
};

class CommandTest : public testing::Test {
 protected:
  CommandTest() { forbidden_.Protect(PROT_NONE); }

  const CmFile file_;
  const uint32_t id_ = file_.CreateId();
  const Mapping room_{kPage};
  const Mapping forbidden_{kPage};
  const uint64_t response_ = AddressOf(room_.data());
  const rdma_ucm_create_id create_ = {1, response_, RDMA_PS_TCP};
};

TEST_F(CommandTest, TheHeaderMustBeWholeAndTrue) {
  const rdma_ucm_cmd_hdr header = {RDMA_USER_CM_CMD_CREATE_ID, sizeof(create_), kRoom};

  for (size_t size = 0; size <= sizeof(header); ++size) {
    EXPECT_EQ(file_.Write(&header, size), EINVAL) << size;
  }
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_CREATE_ID, create_, kRoom, sizeof(create_) + 1), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_CREATE_ID, create_), 0);
}

TEST_F(CommandTest, TheCommandMustExist) {
  EXPECT_EQ(file_.Run(1000, create_), EINVAL);
  EXPECT_EQ(file_.Run(UINT32_MAX, create_), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_GET_OPTION, create_), ENOSYS);
}

TEST_F(CommandTest, TheResponseNeedsRoom) {
  const rdma_ucm_query query = {response_, id_};

  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_CREATE_ID, create_, 3), ENOSPC);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{response_, id_}, 3), ENOSPC);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{response_}, 8), ENOSPC);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_QUERY_ROUTE, query, 8), ENOSPC);
}

TEST_F(CommandTest, AnOlderAndShorterResponseIsNotOverrun) {
  constexpr size_t kOldSize = offsetof(rdma_ucm_query_route_resp, ibdev_index);
  memset(room_.data(), 0xee, kPage);

  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{response_, id_}, kOldSize), 0);

  EXPECT_EQ(room_.data()[kOldSize - 1], 0);
  EXPECT_EQ(room_.data()[kOldSize], 0xee);
}

TEST_F(CommandTest, BadPointersAreEfault) {
  const uint64_t nowhere = AddressOf(forbidden_.data());

  EXPECT_EQ(file_.Write(forbidden_.data(), 32), EFAULT);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, nowhere, RDMA_PS_TCP}),
            EFAULT);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{nowhere, id_}), EFAULT);
}

TEST_F(CommandTest, TheIdMustExistAndBelongToTheFile) {
  const CmFile other;
  const struct {
    uint32_t id;
    int error;
  } cases[] = {{kUnknownId, ENOENT}, {other.CreateId(), EINVAL}};
  for (const auto& [id, error] : cases) {
    SCOPED_TRACE(id);
    const rdma_ucm_bind_ip bind = {.addr = {AF_INET}, .id = id};
    const rdma_ucm_connect connect = {.conn_param = {.valid = 1}, .id = id};

    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_BIND_IP, bind), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{response_, id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_CONNECT, connect), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{.id = id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_REJECT, rdma_ucm_reject{id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_DISCONNECT, rdma_ucm_disconnect{id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_NOTIFY, rdma_ucm_notify{id}), error);
    EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{response_, id}), error);
  }
}

TEST_F(CommandTest, AnIdIsDestroyedOnce) {
  const rdma_ucm_destroy_id destroy = {response_, id_};

  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_DESTROY_ID, destroy), 0);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_DESTROY_ID, destroy), ENOENT);
}

TEST_F(CommandTest, FieldsMustMakeSense) {
  const rdma_ucm_bind_ip unix_address = {.addr = {AF_UNIX}, .id = id_};
  const rdma_ucm_set_option huge = {.optval = response_, .id = id_, .optlen = UINT32_MAX};

  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, response_, 0x999}), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_BIND_IP, unix_address), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_RESOLVE_IP, rdma_ucm_resolve_ip{.id = id_}), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_SET_OPTION, huge), EINVAL);
}

TEST_F(CommandTest, TheCommandsThatCameWithAfIbAreCheckedToo) {
  const rdma_ucm_query query = {response_, id_, RDMA_USER_CM_QUERY_ADDR};
  const rdma_ucm_bind wrong_size = {.id = id_, .addr_size = 8, .addr = {{{AF_INET}}}};
  const rdma_ucm_bind reserved = {id_, sizeof(sockaddr_in), 1, {{{AF_INET}}}};
  const rdma_ucm_join_mcast strange_join = {
      response_, 1, id_, sizeof(sockaddr_in), RDMA_MC_JOIN_FLAG_RESERVED, {{{AF_INET}}}};

  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_QUERY, query, 8), ENOSPC);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_QUERY, rdma_ucm_query{response_, id_, 99}), ENOSYS);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_BIND, wrong_size), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_BIND, reserved), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_RESOLVE_ADDR, rdma_ucm_resolve_addr{.id = id_}), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_JOIN_MCAST, strange_join), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_LEAVE_MCAST, rdma_ucm_destroy_id{response_, kUnknownId}),
            ENOENT);
}

// librdmacm uses them only with a kernel that lacks the newer ones.
TEST_F(CommandTest, TheOlderCommandsResolveAndJoin) {
  sockaddr_in6 local = {AF_INET};
  sockaddr_in6 group = {AF_INET};
  // A sockaddr_in has its address where a sockaddr_in6 has its flow.
  const ibv_gid gid = Device().Gid();
  memcpy(&local.sin6_flowinfo, &gid.raw[12], sizeof(in_addr));
  group.sin6_flowinfo = htonl(0xef2f'5b01);
  const uint32_t id = file_.CreateId(RDMA_PS_UDP);
  rdma_ucm_query_route_resp route = {};
  rdma_ucm_create_id_resp joined = {};
  rdma_ucm_event_resp event = {};
  const auto take_event = [&] {
    ASSERT_TRUE(BecomesReadable(file_.fd()));
    ASSERT_EQ(
        file_.Run(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{AddressOf(&event)}, sizeof(event)),
        0);
  };

  ASSERT_EQ(file_.Run(RDMA_USER_CM_CMD_BIND_IP, rdma_ucm_bind_ip{0, local, id}), 0);
  ASSERT_EQ(file_.Run(RDMA_USER_CM_CMD_RESOLVE_IP, rdma_ucm_resolve_ip{{}, group, id, 10'000}), 0);
  take_event();
  ASSERT_EQ(
      file_.Run(RDMA_USER_CM_CMD_QUERY_ROUTE, rdma_ucm_query{AddressOf(&route), id}, sizeof(route)),
      0);
  ASSERT_EQ(file_.Run(RDMA_USER_CM_CMD_JOIN_IP_MCAST,
                      rdma_ucm_join_ip_mcast{AddressOf(&joined), 77, group, id}, sizeof(joined)),
            0);
  take_event();

  EXPECT_EQ(route.node_guid, Device().Limits().node_guid);
  EXPECT_EQ(route.src_addr.sin6_flowinfo, local.sin6_flowinfo);
  EXPECT_EQ(route.dst_addr.sin6_flowinfo, group.sin6_flowinfo);
  EXPECT_EQ(event.uid, 77);
  EXPECT_EQ(event.id, joined.id);
  const rdma_ucm_destroy_id leave = {response_, joined.id};
  EXPECT_EQ(CmFile().Run(RDMA_USER_CM_CMD_LEAVE_MCAST, leave), EINVAL);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_DESTROY_ID, rdma_ucm_destroy_id{response_, id}), 0);
  EXPECT_EQ(file_.Run(RDMA_USER_CM_CMD_LEAVE_MCAST, leave), ENOENT);
}

TEST_F(CommandTest, MigrationNamesTheIdsFile) {
  const CmFile destination;
  const auto migrate_from = [&](int fd) {
    return destination.Run(RDMA_USER_CM_CMD_MIGRATE_ID,
                           rdma_ucm_migrate_id{response_, id_, static_cast<uint32_t>(fd)});
  };

  EXPECT_EQ(migrate_from(-1), ENOENT);
  EXPECT_EQ(migrate_from(STDERR_FILENO), EINVAL);
  EXPECT_EQ(migrate_from(destination.fd()), EINVAL);
  EXPECT_EQ(migrate_from(file_.fd()), 0);
}

TEST_F(CommandTest, ADuplicateOfTheDescriptorKeepsTheIds) {
  Fd duplicate;
  uint32_t id = 0;
  {
    const CmFile original;
    id = original.CreateId();
    duplicate = Fd(dup(original.fd()));
  }

  EXPECT_EQ(CmFile(std::move(duplicate)).Run(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{id}), 0);
}

}  // namespace
}  // namespace urxe::test
