// RDMA netlink, through libibverbs, iproute2's `rdma` and a bare socket. The errnos and the forms
// of the answers are those of Linux 6.12 with rxe.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

std::string Rdma(const std::string& arguments) {
  const std::string command = "PATH=$PATH:/usr/sbin:/sbin rdma " + arguments;
  FILE* pipe = CheckCreated(popen(command.c_str(), "r"), "popen");
  std::string output;
  for (int c = 0; (c = fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0) << command;
  return output;
}

// The number after each `name` in a listing.
std::vector<uint64_t> Column(const std::string& listing, const std::string& name) {
  const std::string label = " " + name + " ";
  std::vector<uint64_t> values;
  for (size_t at = 0; (at = listing.find(label, at)) != std::string::npos; at += label.size())
    values.push_back(std::strtoull(&listing[at + label.size()], nullptr, 0));
  return values;
}

std::vector<uint64_t> Show(const std::string& kind, const std::string& name) {
  return Column(Rdma("resource show " + kind), name);
}

TEST(DiscoveryTest, DevicesHaveTheirIndicesInTheOrderOfTheCommandLine) {
  EXPECT_THAT(DeviceNames(), ElementsAre("urxe0", "another"));
  EXPECT_EQ(ibv_get_device_index(Device(0).get()->device), 0);
  EXPECT_EQ(ibv_get_device_index(Device(1).get()->device), 1);
}

TEST(DiscoveryTest, ForkNeedsNoPreparation) {
  EXPECT_EQ(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
}

TEST(ResourceTest, ObjectsNameEachOther) {
  const Endpoint endpoint;
  const Region region = endpoint.Register(3 * kPage);
  const uint64_t pid = getpid();

  EXPECT_THAT(Rdma("resource"), HasSubstr("urxe0: pd 1 cq 1 qp 1 cm_id 0 mr 1 ctx 1 srq 0"));
  EXPECT_THAT(Rdma("resource"), HasSubstr("another: pd 0 cq 0 qp 0 cm_id 0 mr 0 ctx 0 srq 0"));
  EXPECT_THAT(Show("ctx", "pid"), ElementsAre(pid));
  EXPECT_EQ(Show("pd", "ctxn"), Show("ctx", "ctxn"));
  EXPECT_EQ(Show("cq", "ctxn"), Show("ctx", "ctxn"));
  EXPECT_EQ(Show("mr", "pdn"), Show("pd", "pdn"));
  EXPECT_EQ(Show("qp", "pdn"), Show("pd", "pdn"));
  EXPECT_THAT(Show("pd", "users"), ElementsAre(2));
  EXPECT_THAT(Show("cq", "users"), ElementsAre(2));
  EXPECT_THAT(Show("cq", "cqe"), ElementsAre(endpoint.cq().get()->cqe));
  EXPECT_THAT(Show("mr", "mrlen"), ElementsAre(3 * kPage));
  EXPECT_THAT(Show("mr", "rkey"), ElementsAre(region.rkey));
}

TEST(ResourceTest, SrqNamesItsQps) {
  const Pd pd;
  const Cq cq(pd.device(), 1);
  ibv_srq_init_attr capacity{.attr = {.max_wr = 1, .max_sge = 1}};
  ibv_srq* srq = CheckCreated(ibv_create_srq(pd.get(), &capacity), "ibv_create_srq");
  ibv_qp_init_attr attributes{
      .send_cq = cq.get(), .recv_cq = cq.get(), .srq = srq, .qp_type = IBV_QPT_UD};
  Owned<ibv_qp> qp(CheckCreated(ibv_create_qp(pd.get(), &attributes), "ibv_create_qp"));

  EXPECT_THAT(Show("srq", "lqpn"), ElementsAre(qp->qp_num));
  EXPECT_EQ(Show("srq", "pdn"), Show("pd", "pdn"));
  EXPECT_THAT(Rdma("resource show qp"), HasSubstr("type UD state RESET"));

  qp.reset();
  EXPECT_EQ(ibv_destroy_srq(srq), 0);
  EXPECT_THAT(Rdma("resource show srq"), IsEmpty());
}

TEST(ResourceTest, QpShowsItsStateAndPeer) {
  auto [client, server] = ConnectedPair();
  const std::string of_client =
      "resource show qp link urxe0/1 lqpn " + std::to_string(client.qp()->qp_num);
  EXPECT_THAT(Rdma(of_client), HasSubstr("type RC state RTS"));
  EXPECT_THAT(Column(Rdma(of_client), "rqpn"), ElementsAre(server.qp()->qp_num));

  const Region source = client.Register(kPage);
  client.Write(source, server.Register(kPage).WithBadKey());
  ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));

  EXPECT_THAT(Rdma(of_client), HasSubstr("state ERR"));
}

TEST(ResourceTest, ManyObjectsAreAllListedOnce) {
  const Pd pd;
  const Mapping memory(kPage);
  std::vector<Owned<ibv_mr>> regions;
  const auto add = [&](size_t length) {
    regions.emplace_back(CheckCreated(ibv_reg_mr(pd.get(), memory.data(), length, 0), "reg_mr"));
  };
  for (size_t length = 1; length <= 3000; ++length) add(length);
  std::erase_if(regions, [](const auto& region) { return region->length % 3 == 0; });
  for (size_t length = 3001; length <= 3500; ++length) add(length);

  std::vector<uint64_t> listed = Show("mr", "mrlen");

  std::ranges::sort(listed);
  ASSERT_THAT(listed, SizeIs(regions.size()));
  EXPECT_TRUE(std::ranges::equal(listed, regions, {}, {}, [](auto& mr) { return mr->length; }));
}

TEST(ResourceTest, ObjectsOfAStoppedProcessShowAndThoseOfADeadOneDoNot) {
  const Pd ours;
  Child child([](Channel& parent) {
    const Pd theirs(Device(1));
    parent.Put(getpid());
    parent.Meet();
  });
  const auto pid = child.Get<pid_t>();
  child.Stop();
  EXPECT_THAT(Show("pd dev another", "pid"), ElementsAre(pid));
  const std::vector<uint64_t> numbers = Show("pd", "pdn");
  ASSERT_THAT(numbers, SizeIs(2));
  EXPECT_NE(numbers[0], numbers[1]);
  EXPECT_THAT(Show("pd dev another pdn " + std::to_string(numbers[1]), "pid"), ElementsAre(pid));

  child.Signal(SIGKILL);
  ASSERT_TRUE(WIFSIGNALED(child.Wait()));

  EXPECT_THAT(Show("pd", "pid"), ElementsAre(getpid()));
}

TEST(ResourceTest, ChildDoesNotUnlistWhatItInherited) {
  const Pd pd;
  Region region(pd, Mapping(kPage));

  Child child([&](Channel&) { region.Deregister(); });
  ASSERT_EQ(child.Wait(), 0);

  EXPECT_THAT(Show("mr", "pid"), ElementsAre(getpid()));
}

struct Attribute {
  uint16_t size = sizeof(Attribute);
  uint16_t type;
  uint32_t value;
};

Attribute OfDevice(uint32_t index) { return {.type = RDMA_NLDEV_ATTR_DEV_INDEX, .value = index}; }
Attribute OfPort(uint32_t port) { return {.type = RDMA_NLDEV_ATTR_PORT_INDEX, .value = port}; }

class SocketTest : public testing::Test {
 protected:
  void Send(int command, int flags, const std::vector<Attribute>& attributes = {}) {
    const size_t size = attributes.size() * sizeof(Attribute);
    nlmsghdr header{static_cast<uint32_t>(sizeof(header) + size),
                    static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command)),
                    static_cast<uint16_t>(NLM_F_REQUEST | flags), kSequence};
    std::array<iovec, 2> parts{
        {{&header, sizeof(header)}, {const_cast<Attribute*>(attributes.data()), size}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    ASSERT_EQ(sendmsg(socket_.get(), &message, 0), header.nlmsg_len);
  }

  // The type of the last message of the answer, and its errno.
  std::pair<int, int> Outcome(int command, int flags, const std::vector<Attribute>& attributes) {
    Send(command, NLM_F_ACK | flags, attributes);
    while (recv(socket_.get(), &answer_, sizeof(answer_), MSG_DONTWAIT) > 0)
      EXPECT_EQ(answer_.header.nlmsg_seq, kSequence);
    return {answer_.header.nlmsg_type, -answer_.status};
  }

  static constexpr uint32_t kSequence = 77;
  const Fd socket_{socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA)};
  struct {
    nlmsghdr header;
    int status;
    std::array<char, 4076> rest;
  } answer_{};
};

TEST_F(SocketTest, RefusesAsLinuxDoes) {
  const Attribute no_such_pd{.type = RDMA_NLDEV_ATTR_RES_PDN, .value = 999};
  const Attribute no_such_node{.type = RDMA_NLDEV_ATTR_CHARDEV_TYPE, .value = 'x'};
  const Attribute short_index{.size = 5, .type = RDMA_NLDEV_ATTR_DEV_INDEX};
  const Attribute unknown{.type = 500};
  const auto errno_of = [&](int command, const std::vector<Attribute>& attributes) {
    const auto [type, error] = Outcome(command, 0, attributes);
    EXPECT_EQ(type, NLMSG_ERROR);
    return error;
  };

  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_GET, {OfDevice(1), unknown}), 0);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_GET, {}), EINVAL);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_GET, {OfDevice(2)}), EINVAL);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_GET, {short_index}), EINVAL);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_PORT_GET, {OfDevice(0), OfPort(2)}), EINVAL);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_GET_CHARDEV, {OfDevice(0), no_such_node}), EOPNOTSUPP);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_RES_PD_GET, {OfDevice(0), no_such_pd}), ENOENT);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_RES_PD_GET, {OfDevice(0), OfPort(1), no_such_pd}), EINVAL);
  EXPECT_EQ(errno_of(RDMA_NLDEV_CMD_DELLINK, {OfDevice(0)}), EPERM);
  EXPECT_EQ(errno_of(60, {}), EINVAL);
  EXPECT_EQ(Outcome(RDMA_NLDEV_CMD_SYS_GET, NLM_F_DUMP, {}), std::pair(NLMSG_ERROR, EINVAL));
  EXPECT_EQ(Outcome(RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP, {}), std::pair(NLMSG_DONE, EINVAL));
  EXPECT_EQ(Outcome(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, {}), std::pair(NLMSG_DONE, 0));
}

TEST_F(SocketTest, IsReadableWhileAnAnswerWaits) {
  EXPECT_FALSE(IsReadable(socket_.get()));
  Send(RDMA_NLDEV_CMD_SYS_GET, 0);

  const ssize_t size = recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  EXPECT_TRUE(IsReadable(socket_.get()));
  EXPECT_EQ(read(socket_.get(), &answer_, sizeof(nlmsghdr)), sizeof(nlmsghdr));
  EXPECT_EQ(answer_.header.nlmsg_len, size);

  EXPECT_FALSE(IsReadable(socket_.get()));
  SetNonBlocking(socket_.get());
  EXPECT_EQ(read(socket_.get(), &answer_, sizeof(answer_)), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST_F(SocketTest, ReceiveWaitsForTheKernelsAnswer) {
  sockaddr_nl sender{.nl_pid = 1};
  socklen_t size = sizeof(sender);
  std::thread reader([&] {
    EXPECT_GT(recvfrom(socket_.get(), &answer_, sizeof(answer_), 0,
                       reinterpret_cast<sockaddr*>(&sender), &size),
              0);
  });
  Send(RDMA_NLDEV_CMD_SYS_GET, 0);
  reader.join();

  EXPECT_EQ(sender.nl_family, AF_NETLINK);
  EXPECT_EQ(sender.nl_pid, 0);
  sockaddr_nl own{};
  ASSERT_EQ(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&own), &size), 0);
  EXPECT_EQ(answer_.header.nlmsg_pid, own.nl_pid);
}

TEST_F(SocketTest, BadInputIsRefusedOrDropped) {
  Mapping closed(kPage);
  closed.Protect(0);
  EXPECT_EQ(send(socket_.get(), closed.data(), kPage, 0), -1);
  EXPECT_EQ(errno, EFAULT);

  for (const uint32_t length : {0U, 15U, 17U, 0x80000000U, 0xffffffffU}) {
    const nlmsghdr header{length, NLMSG_NOOP, NLM_F_ACK};
    EXPECT_EQ(write(socket_.get(), &header, sizeof(header)), sizeof(header));
  }
  EXPECT_FALSE(IsReadable(socket_.get()));

  EXPECT_EQ(socket(AF_NETLINK, SOCK_STREAM, NETLINK_RDMA), -1);
  EXPECT_EQ(errno, ESOCKTNOSUPPORT);
}

}  // namespace
}  // namespace urxe::test
