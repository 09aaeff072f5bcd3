// What each limit, quirk and other key of a profile does, one at a time on top of `full`.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <chrono>

#include <linux/capability.h>
#include <linux/magic.h>

#include "tests/harness/cm.h"
#include "tests/harness/profiles.h"

namespace urxe::test {
namespace {

using testing::FieldsAre;

std::string Sysfs(const std::string& file) {
  const std::string text = ReadFile("/sys/class/infiniband/urxe0/" + file);
  return text.substr(0, text.find('\n'));
}

TEST(IdentityTest, ShowsInTheQueriesAndInSysfs) {
  On("--set vendor_id=713 --set vendor_part_id=4119 --set hw_ver=3 --set fw_ver=16.35.1012 "
     "--set lid=17",
     [](const Pd& pd) {
       const ibv_device_attr device = pd.device().Limits();
       EXPECT_EQ(device.vendor_id, 713);
       EXPECT_EQ(device.vendor_part_id, 4119);
       EXPECT_EQ(device.hw_ver, 3);
       EXPECT_EQ(pd.device().Port().lid, 17);
       EXPECT_EQ(Sysfs("fw_ver"), "16.35.1012");
       EXPECT_EQ(Sysfs("ports/1/lid"), "0x11");
       // The stock provider prints the parts in its own way.
       EXPECT_TRUE(IsStockProvider() || std::string(device.fw_ver) == "16.35.1012");
     });
}

// Limits on how many there are.

// `create` succeeds `limit` times, and again only when one of those has gone.
template <typename Create>
void ExpectRoomFor(int limit, const Create& create) {
  std::vector<Owned<std::remove_pointer_t<decltype(create())>>> objects(limit);
  for (auto& object : objects) object.reset(CheckCreated(create(), "creating one"));
  EXPECT_EQ(CreationError(create()), ENOMEM);
  objects.pop_back();
  EXPECT_EQ(CreationError(create()), 0);
}

TEST(CountTest, OneObjectMoreThanALimitIsRefused) {
  On("--set max_pd=3 --set max_mr=4 --set max_cq=5 --set max_qp=6 --set max_ah=7 --set max_mw=8 "
     "--set max_srq=9",
     [](const Pd& pd) {
       ibv_context* context = pd.device().get();
       const ibv_device_attr limits = pd.device().Limits();
       EXPECT_THAT(std::tie(limits.max_pd, limits.max_mr, limits.max_cq, limits.max_qp,
                            limits.max_ah, limits.max_mw, limits.max_srq),
                   FieldsAre(3, 4, 5, 6, 7, 8, 9));
       const Mapping memory(kPage);
       ExpectRoomFor(3 - 1, [&] { return ibv_alloc_pd(context); });  // `pd` is one.
       ExpectRoomFor(4, [&] { return ibv_reg_mr(pd.get(), memory.data(), kPage, kReadWrite); });
       ExpectRoomFor(5, [&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); });
       const Cq cq(pd.device(), 1);
       ExpectRoomFor(6, [&] { return CreateQp(pd, cq); });
       ExpectRoomFor(7, [&] { return CreateAh(pd); });
       ExpectRoomFor(8, [&] { return ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1); });
       ExpectRoomFor(9, [&] { return CreateSrq(pd); });
     });
}

TEST(CountTest, EachDeviceHasItsOwnLimit) {
  On("--set max_pd=1", [](const Pd& pd) {
    const std::vector<Pd> others = {FullPd(), FullPd()};
    EXPECT_EQ(CreationError(ibv_alloc_pd(pd.device().get())), ENOMEM);
  });
}

TEST(CountTest, MulticastGroupsAndTheirMembers) {
  On("--set max_mcast_grp=1 --set max_mcast_qp_attach=2", [](const Pd& pd) {
    const ibv_device_attr limits = pd.device().Limits();
    EXPECT_THAT(std::tie(limits.max_mcast_grp, limits.max_mcast_qp_attach), FieldsAre(1, 2));
    const ibv_gid group = GidOf("::ffff:239.47.91.6");
    const Endpoint first(Modest(pd, IBV_QPT_UD));
    const Endpoint second(Modest(pd, IBV_QPT_UD));

    EXPECT_EQ(first.TryAttach(group), 0);
    EXPECT_EQ(second.TryAttach(group), 0);
    EXPECT_EQ(Endpoint(Modest(pd, IBV_QPT_UD)).TryAttach(group), ENOMEM);
    EXPECT_EQ(first.TryAttach(GidOf("::ffff:239.47.91.7")), ENOMEM);

    first.TryDetach(group);
    second.TryDetach(group);
  });
}

// Limits on how large one is.

int QpErrorWith(const Pd& pd, uint32_t ibv_qp_cap::*field, uint32_t value,
                ibv_qp_type type = IBV_QPT_RC) {
  ibv_qp_cap capacity = kSmallQp;
  capacity.*field = value;
  return QpError(pd, capacity, type);
}

int ConnectionError(const Options& options) {
  Endpoint endpoint(options);
  endpoint.Modify(endpoint.ToInit());
  const int error = endpoint.TryModify(endpoint.ToRtr(endpoint.address()));
  return error != 0 ? error : endpoint.TryModify(endpoint.ToRts());
}

#define EXPECT_LIMIT(limit, error_with_n)                         \
  do {                                                            \
    const auto error = [&](uint8_t n) { return (error_with_n); }; \
    EXPECT_EQ(error(limit), 0) << #error_with_n;                  \
    EXPECT_EQ(error((limit) + 1), EINVAL) << #error_with_n;       \
  } while (false)

TEST(SizeTest, Queues) {
  On("--set max_cqe=100 --set max_qp_wr=90 --set max_sge=5 --set max_sge_rd=5 --set max_srq_wr=80 "
     "--set max_srq_sge=3 --set num_comp_vectors=2",
     [](const Pd& pd) {
       ibv_context* context = pd.device().get();
       const ibv_device_attr limits = pd.device().Limits();
       EXPECT_THAT(std::tie(limits.max_cqe, limits.max_qp_wr, limits.max_sge, limits.max_srq_wr,
                            limits.max_srq_sge, context->num_comp_vectors),
                   FieldsAre(100, 90, 5, 80, 3, 2));
       EXPECT_LIMIT(100, CqError(pd, n));
       EXPECT_LIMIT(100, ibv_resize_cq(Cq(pd.device(), 1).get(), n));
       EXPECT_LIMIT(2, CreationError(ibv_create_cq(context, 1, nullptr, nullptr, n - 1)));
       EXPECT_LIMIT(90, QpErrorWith(pd, &ibv_qp_cap::max_send_wr, n));
       EXPECT_LIMIT(90, QpErrorWith(pd, &ibv_qp_cap::max_recv_wr, n));
       EXPECT_LIMIT(5, QpErrorWith(pd, &ibv_qp_cap::max_send_sge, n));
       EXPECT_LIMIT(5, QpErrorWith(pd, &ibv_qp_cap::max_recv_sge, n));
       EXPECT_LIMIT(80, SrqError(pd, n));
       EXPECT_LIMIT(80, Srq(pd, 1, 1).TryModify({.max_wr = n}, IBV_SRQ_MAX_WR));
       EXPECT_LIMIT(3, SrqError(pd, 1, n));
     });
}

TEST(SizeTest, InlineData) {
  On("--set max_inline_data=70 --set max_inline_data_ud=50", [](const Pd& pd) {
    EXPECT_LIMIT(70, QpErrorWith(pd, &ibv_qp_cap::max_inline_data, n));
    EXPECT_LIMIT(70, QpErrorWith(pd, &ibv_qp_cap::max_inline_data, n, IBV_QPT_UC));
    EXPECT_LIMIT(50, QpErrorWith(pd, &ibv_qp_cap::max_inline_data, n, IBV_QPT_UD));
  });
}

TEST(SizeTest, Regions) {
  On("--set max_mr_size=8192", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Limits().max_mr_size, 8192);
    EXPECT_EQ(MrError(pd, kReadWrite, 8192), 0);
    EXPECT_EQ(MrError(pd, kReadWrite, 8193), EINVAL);
  });
}

TEST(SizeTest, DeviceMemory) {
  SKIP_ON_STOCK_PROVIDER("device memory");
  On("--set max_dm_size=128", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Attributes().max_dm_size, 128);
    EXPECT_LIMIT(128, DmError(pd, n));
    ibv_alloc_dm_attr half = {.length = 64};
    ExpectRoomFor(2, [&] { return ibv_alloc_dm(pd.device().get(), &half); });
  });
}

TEST(SizeTest, Connections) {
  On("--set max_qp_rd_atom=5 --set max_qp_init_rd_atom=7 --set max_mtu=1024 --set gid_tbl_len=2",
     [](const Pd& pd) {
       const ibv_device_attr limits = pd.device().Limits();
       const ibv_port_attr port = pd.device().Port();
       EXPECT_THAT(std::tie(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom, port.max_mtu,
                            port.active_mtu, port.gid_tbl_len),
                   FieldsAre(5, 7, IBV_MTU_1024, IBV_MTU_1024, 2));
       EXPECT_LIMIT(5, ConnectionError({.pd = pd, .max_dest_rd_atomic = n}));
       EXPECT_LIMIT(7, ConnectionError({.pd = pd, .max_rd_atomic = n}));
       EXPECT_LIMIT(IBV_MTU_1024, ConnectionError({.pd = pd, .mtu = static_cast<ibv_mtu>(n)}));
       ibv_gid_entry entry;
       EXPECT_LIMIT(2, ibv_query_gid_ex(pd.device().get(), kPort, n - 1, &entry, 0));
     });
}

TEST(SizeTest, Messages) {
  On("--set max_msg_sz=5000", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Port().max_msg_sz, 5000);
    Pair pair = ModestPair(pd, FullPd());
    EXPECT_TRUE(Delivers(pair, 5000));
    const Region source = pair.client.Register(5001);
    pair.client.Send(source);
    EXPECT_THAT(pair.client.NextCompletion(), HasStatus(IBV_WC_LOC_LEN_ERR));
  });
}

TEST(SizeTest, ScatterListOfARead) {
  On("--set max_sge_rd=2", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Limits().max_sge_rd, 2);
    auto [client, server] = ConnectedPair({.pd = pd});
    const Region local = client.Register(8);
    const Region remote = server.Register(kPage);

    client.Post({IBV_WR_RDMA_WRITE, {local, local, local}, remote});
    client.Post({IBV_WR_RDMA_READ, {local, local}, remote});
    client.Post({IBV_WR_RDMA_READ, {local, local, local}, remote});

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
  });
}

// Quirks. late-operation-check is tested with the capabilities, and those of hns with its profile.

TEST(QuirkTest, OdpFlagInvalidMattersOnlyWithoutOdp) {
  On("--set odp-flag-invalid=true", [](const Pd& pd) { EXPECT_EQ(MrError(pd, kOnDemand), 0); });
  On("--set odp-flag-invalid=true --without odp --without zero-based", [](const Pd& pd) {
    EXPECT_EQ(MrError(pd, kOnDemand), EINVAL);
    EXPECT_EQ(ImplicitMrError(pd), EINVAL);
    EXPECT_EQ(MrError(pd, IBV_ACCESS_ZERO_BASED), EOPNOTSUPP);
  });
}

TEST(QuirkTest, FlushNeedsPersistentMemory) {
  On("--set flush-needs-persistent-memory=true", [](const Pd& pd) {
    EXPECT_EQ(MrError(pd, IBV_ACCESS_FLUSH_PERSISTENT), EINVAL);
    EXPECT_EQ(MrError(pd, IBV_ACCESS_FLUSH_GLOBAL), 0);
    EXPECT_NO_THROW(Region(pd, Mapping(TemporaryFile(kPage), kPage), kFlushAccess));
  });
}

TEST(QuirkTest, UnorderedOnlyHoldsForReregistrationToo) {
  SKIP_ON_STOCK_PROVIDER("ibv_rereg_mr");
  On("--set unordered-only=true", [](const Pd& pd) {
    const Region region(pd, Mapping(kPage), kUnordered);
    EXPECT_NE(
        ibv_rereg_mr(region.mr(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kReadWrite), 0);
    EXPECT_EQ(errno, EOPNOTSUPP);
  });
}

void LimitLockedMemory(rlim_t bytes) {
  const rlimit limit = {bytes, bytes};
  Check(setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "setrlimit");
}

void DropIpcLock() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  Check(syscall(SYS_capget, &header, sets.data()) == 0, "capget");
  sets[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
  Check(syscall(SYS_capset, &header, sets.data()) == 0, "capset");
}

TEST(QuirkTest, LoweredMemlockLimit) {
  On("--set lowered-memlock-limit=true", [](const Pd& pd) {
    DropIpcLock();
    rlimit inherited{};
    getrlimit(RLIMIT_MEMLOCK, &inherited);
    EXPECT_EQ(MrError(pd, kReadWrite, std::min<size_t>(inherited.rlim_cur, 64 * kMiB) + kPage), 0);
    LimitLockedMemory(4 * kPage);
    EXPECT_EQ(MrError(pd, kReadWrite, 4 * kPage), 0);
    EXPECT_EQ(MrError(pd, kReadWrite, 4 * kPage + 1), ENOMEM);
    LimitLockedMemory(0);
    EXPECT_EQ(MrError(pd, kReadWrite, 1), EPERM);
    EXPECT_EQ(MrError(pd, kOnDemand, 1), 0);
  });
  On("--set lowered-memlock-limit=true", [](const Pd& pd) {
    LimitLockedMemory(0);
    const Mapping page(kPage);
    const bool privileged = mlock(page.data(), kPage) == 0;
    EXPECT_EQ(MrError(pd, kReadWrite, kPage), privileged ? 0 : EPERM);
  });
}

TEST(QuirkTest, AChildIsNotChargedForItsParentsPages) {
  On("--set memlock-limit=true", [](const Pd& pd) {
    LimitLockedMemory(4 * kPage);
    const Region held(pd, Mapping(3 * kPage), kReadWrite);
    Child child([](Channel&) { EXPECT_EQ(MrError(Pd(), kReadWrite, 4 * kPage), 0); });
    EXPECT_EQ(child.Wait(), 0);
  });
}

TEST(QuirkTest, ACapabilityThatIsAddedBringsItsAccessFlag) {
  On("--profile minimal --set atomics=true", [](const Pd& pd) {
    EXPECT_EQ(MrError(pd, kReadWrite | IBV_ACCESS_REMOTE_ATOMIC), 0);
    EXPECT_EQ(MrError(pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND), EINVAL);
  });
}

TEST(QuirkTest, NoWritableFilePins) {
  const auto error = [](const Pd& pd, const Fd& file, int access) {
    const Mapping memory(file, kPage);
    return CreationError(ibv_reg_mr(pd.get(), memory.data(), kPage, access));
  };
  const Fd file = TemporaryFile(kPage);
  struct statfs system {};
  ASSERT_EQ(fstatfs(file.get(), &system), 0);
  SKIP_IF(system.f_type == TMPFS_MAGIC, "the temporary directory is not on a disk");
  On("--set no-writable-file-pins=true", [&](const Pd& pd) {
    EXPECT_EQ(error(pd, file, IBV_ACCESS_LOCAL_WRITE), EFAULT);
    EXPECT_EQ(error(FullPd(), file, IBV_ACCESS_LOCAL_WRITE), 0);
    EXPECT_EQ(error(pd, file, IBV_ACCESS_REMOTE_READ), 0);
    EXPECT_EQ(error(pd, file, kOnDemand), 0);
    for (const Fd& in_memory :
         {Fd(memfd_create("test", 0)), Fd(open("/dev/shm", O_TMPFILE | O_RDWR, 0600))}) {
      ASSERT_EQ(ftruncate(in_memory.get(), kPage), 0);
      EXPECT_EQ(error(pd, in_memory, kReadWrite), 0);
    }
    void* copy = mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE, file.get(), 0);
    EXPECT_EQ(CreationError(ibv_reg_mr(pd.get(), copy, kPage, kReadWrite)), 0);
  });
}

TEST(QuirkTest, ReregChangesKeys) {
  SKIP_IF(IsStockProvider(), "the rxe provider has no ibv_rereg_mr");
  On("--set rereg-changes-keys=true", [](const Pd& pd) {
    auto [client, server] = ConnectedPair({.pd = pd}, {.pd = pd});
    const Region source = client.Register(8);
    const Region target = server.Register(8);
    ASSERT_EQ(ibv_rereg_mr(target.mr(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
                           kReadWrite & ~IBV_ACCESS_REMOTE_READ),
              0);
    EXPECT_EQ(target.mr()->rkey, target.rkey);
    ASSERT_EQ(ibv_rereg_mr(target.mr(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, target.data,
                           target.size, 0),
              0);

    client.Write(source, SliceOf(target.mr(), target.address));
    client.Write(source, target);

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  });
}

// pmem/rpma issue 336.
TEST(QuirkTest, MemlockLimit) {
  On("", [](const Pd& pd) {
    LimitLockedMemory(64 * 1024);
    EXPECT_EQ(MrError(pd, kReadWrite, 200'016), 0);
  });
  On("--set memlock-limit=true", [](const Pd& pd) {
    LimitLockedMemory(64 * 1024);
    EXPECT_EQ(MrError(pd, kReadWrite, 200'016), ENOMEM);
    EXPECT_EQ(MrError(pd, kOnDemand, 200'016), 0);
    // The same pages count again for each MR.
    const Mapping memory(32 * 1024);
    ExpectRoomFor(2, [&] { return ibv_reg_mr(pd.get(), memory.data(), memory.size(), 0); });
  });
}

// Writes one word at a time, each when the last has arrived, and signals every `period`th. Returns
// the errno of the first that is refused.
int WriteManyQueuesFull(const Pd& pd, uint32_t period) {
  Options options = Modest(pd);
  options.capacity.max_send_wr = 15;
  auto [client, server] = ConnectedPair(options);
  const Region source = client.Register(8);
  const Region target = server.Register(8);
  for (uint32_t count = 1; count <= 100; ++count) {
    source.SetWord(count);
    const unsigned flags = count % period == 0 ? IBV_SEND_SIGNALED : 0;
    if (const int error = client.TryPost({{IBV_WR_RDMA_WRITE, {source}, target, count, flags}})) {
      EXPECT_EQ(count, 16);
      return error;
    }
    EXPECT_TRUE(Eventually([&] { return target.Word() == count; }));
    if (flags != 0) {
      EXPECT_THAT(client.NextCompletion(), Completes(count));
    }
  }
  return 0;
}

// Slots.

constexpr const char* kFreedAtOnce = "--set slots-freed-at-poll=false";

TEST(SlotTest, AnUnsignalledRequestKeepsItsSlot) {
  On("", [](const Pd& pd) {
    EXPECT_EQ(WriteManyQueuesFull(pd, 15), 0);
    EXPECT_EQ(WriteManyQueuesFull(pd, 16), ENOMEM);
  });
  // The key's name in stored files.
  On("--set unsignalled-keep-slots=false",
     [](const Pd& pd) { EXPECT_EQ(WriteManyQueuesFull(pd, 16), 0); });
}

// The program polls often enough for the engine's thread to leave the ACKs to it.
TEST(SlotTest, WithoutTheQuirkAnAckThatHasArrivedFreesItsSlot) {
  constexpr uint32_t kWrites = 1000;
  On(kFreedAtOnce, [](const Pd& pd) {
    Child target([](Channel& parent) {
      Endpoint server;
      const Region word = server.Register(8);
      parent.Connect(server);
      parent.Put<Slice>(word);
      for (uint32_t count = 1; count <= kWrites; ++count) {
        ASSERT_TRUE(Eventually([&] { return word.Word() == count; }));
        parent.Put(count);
      }
    });
    Endpoint client(Modest(pd));
    target.Connect(client);
    const auto word = target.Get<Slice>();
    const Region source = client.Register(8);

    for (uint32_t count = 1; count <= kWrites; ++count) {
      source.SetWord(count);
      ASSERT_EQ(client.TryPost({{IBV_WR_RDMA_WRITE, {source}, word, count, /*flags=*/0}}), 0);
      ASSERT_EQ(target.Get<uint32_t>(), count);
      if (count % (2 * client.capacity().max_send_wr) == 0) {
        ASSERT_FALSE(client.HasCompletion());
      }
    }
  });
}

// Posts SENDs that fill the client's queue, and returns when they have ended, without polling.
void FillAndFinish(Pair& pair) {
  Endpoint& client = pair.client;
  const uint64_t sent = client.device().Counter("rdma_sends");
  const uint32_t depth = client.capacity().max_send_wr;
  for (uint32_t id = 0; id < depth; ++id) {
    ASSERT_EQ(pair.server.TryReceive({}, id), 0);
    client.Post({.opcode = IBV_WR_SEND, .id = id});
  }
  ASSERT_TRUE(client.device().CounterReaches("rdma_sends", sent + depth));
  // A query waits for the device, which counts a SEND just before it completes it.
  client.Query();
}

TEST(SlotTest, ASendKeepsItsSlotUntilItIsPolled) {
  for (const char* device :
       {"--link udp", "--link shm", "--profile connectx-5 --set hw_counters=urxe"}) {
    On(device, [](const Pd& pd) {
      for (const Api api : {Api::kPostSend, Api::kWr}) {
        Options options = Modest(pd, IBV_QPT_RC, IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE);
        options.api = api;
        Pair pair = ConnectedPair(options);
        Endpoint& client = pair.client;
        const auto write = [&](uint64_t id) {
          return client.TryPost({{.opcode = IBV_WR_RDMA_WRITE, .id = id}});
        };
        FillAndFinish(pair);

        EXPECT_EQ(write(100), ENOMEM);
        EXPECT_THAT(client.NextCompletion(), Completes(0));
        EXPECT_EQ(write(101), 0);
        EXPECT_NE(write(102), 0);

        for (const uint64_t id : {1, 2, 3, 101})
          EXPECT_THAT(client.NextCompletion(), Completes(id));
        EXPECT_FALSE(client.HasCompletion());
      }
    });
  }
}

TEST(SlotTest, WhatIsReportedAsPostedIsSent) {
  On("", [](const Pd& pd) {
    Pair pair = ModestPair(pd, pd);
    FillAndFinish(pair);
    std::array<ibv_send_wr, 6> list{};
    for (ibv_send_wr& request : list) {
      request = {.next = &request != &list.back() ? &request + 1 : nullptr,
                 .opcode = IBV_WR_RDMA_WRITE,
                 .send_flags = IBV_SEND_SIGNALED};
    }
    ASSERT_THAT(pair.client.NextCompletion(), Succeeded());

    ibv_send_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_send(pair.client.qp(), list.data(), &refused), ENOMEM);

    ASSERT_NE(refused, nullptr);
    for (ptrdiff_t left = 3 + (refused - list.data()); left > 0; --left)
      EXPECT_THAT(pair.client.NextCompletion(), Succeeded());
    EXPECT_FALSE(pair.client.HasCompletion());
  });
}

TEST(SlotTest, WithoutTheQuirkAnEndedRequestHasNoSlot) {
  On(kFreedAtOnce, [](const Pd& pd) {
    Pair pair = ModestPair(pd, pd);
    FillAndFinish(pair);
    FillAndFinish(pair);
  });
}

TEST(SlotTest, AReceiveKeepsItsSlotUntilItIsPolled) {
  SKIP_IF(IsStockProvider(), "the rxe provider rings no doorbell for a receive");
  On("", [](const Pd& pd) {
    const auto expect_kept = [](Pair pair) {
      FillAndFinish(pair);
      EXPECT_EQ(pair.server.TryReceive({}), ENOMEM);
      EXPECT_THAT(pair.server.NextCompletion(), Completes(0));
      EXPECT_EQ(pair.server.TryReceive({}), 0);
      EXPECT_EQ(pair.server.TryReceive({}), ENOMEM);
    };
    Options sharing = Modest(pd);
    sharing.srq = Srq(pd, kSmallQp.max_recv_wr);

    expect_kept(ModestPair(pd, pd));
    expect_kept(ConnectedPair(Modest(pd), sharing));
    expect_kept(XrcPair(Srq(Xrcd(pd.device()), kSmallQp.max_recv_wr), Modest(pd)));
  });
}

TEST(SlotTest, ResettingOrDestroyingAQpFreesItsSlots) {
  for (const char* device : {"", "--set completions-outlive-qp=true"}) {
    On(device, [](const Pd& pd) {
      Options options = Modest(pd);
      options.cq = Cq(pd.device(), 64);
      options.srq = Srq(pd, kSmallQp.max_recv_wr);
      for (int round = 0; round < 2; ++round) {
        Pair pair = ConnectedPair(options);
        FillAndFinish(pair);
        pair.client.MoveTo(IBV_QPS_RESET);
        pair.server.MoveTo(IBV_QPS_RESET);
        Connect(pair.client, pair.server);
        FillAndFinish(pair);
      }
      while (options.cq->Poll()) continue;
    });
  }
}

TEST(SlotTest, AQueueHoldsJustWhatWasAskedFor) {
  On("--set rxe-wqe-sizing=false", [](const Pd& pd) {
    Options options = Modest(pd);
    options.capacity = {5, 6, 3, 2, 20};
    Pair pair = ConnectedPair(options);
    Endpoint& client = pair.client;
    EXPECT_THAT(client.capacity(), FieldsAre(5, 6, 3, 2, 20));
    EXPECT_EQ(Cq(pd.device(), 5).get()->cqe, 5);
    options.srq = Srq(pd, 9);
    Endpoint sharing(options);
    const auto accepted = [](const auto& post) {
      int count = 0;
      while (count < 100 && post() == 0) ++count;
      return count;
    };

    EXPECT_EQ(accepted([&] { return client.TryPost({{IBV_WR_SEND}}); }), 5);
    EXPECT_EQ(accepted([&] { return client.TryReceive({}); }), 6);
    EXPECT_EQ(accepted([&] { return sharing.TryReceive({}); }), 9);
    ASSERT_EQ(options.srq->TryModify({.max_wr = 12}, IBV_SRQ_MAX_WR), 0);
    EXPECT_EQ(accepted([&] { return sharing.TryReceive({}); }), 3);
  });
}

// The link, the port and the clock.

TEST(PortTest, ShowsInTheQueriesAndInSysfs) {
  On("--set active_speed=1 --set active_width=1 --set max_pkeys=64 --set pkey_tbl_len=2 "
     "--set atomic_glob=true",
     [](const Pd& pd) {
       const ibv_port_attr port = pd.device().Port();
       EXPECT_THAT(std::tie(port.active_speed, port.active_width, port.pkey_tbl_len),
                   FieldsAre(1, 1, 2));
       EXPECT_EQ(pd.device().Limits().max_pkeys, 64);
       EXPECT_EQ(pd.device().Limits().atomic_cap, IBV_ATOMIC_GLOB);
       EXPECT_EQ(Sysfs("ports/1/rate"), "2.5 Gb/sec (1X SDR)");
       EXPECT_EQ(Sysfs("ports/1/pkeys/1"), "0x0000");
     });
}

// Moderation.

TEST(ModerationTest, HoldsTheEventForItsCountOrItsPeriod) {
  SKIP_ON_STOCK_PROVIDER("ibv_modify_cq");
  On("--set max_cq_period=50000", [](const Pd& pd) {
    const Owned<ibv_comp_channel> channel(ibv_create_comp_channel(pd.device().get()));
    const Cq cq(pd.device(), 16, channel.get());
    const auto moderate = [&](uint16_t count, uint16_t microseconds) {
      ibv_modify_cq_attr change = {IBV_CQ_ATTR_MODERATE, {count, microseconds}};
      return ibv_modify_cq(cq.get(), &change);
    };
    EXPECT_THAT(pd.device().Attributes().cq_mod_caps, FieldsAre(UINT16_MAX, 50'000));
    EXPECT_EQ(moderate(2, 50'001), EINVAL);
    ASSERT_EQ(moderate(2, 50'000), 0);
    // In ERR a request completes while it is posted.
    Endpoint endpoint({.pd = pd, .cq = cq});
    endpoint.Modify(endpoint.ToInit());
    endpoint.MoveTo(IBV_QPS_ERR);
    const auto take_event = [&] {
      ibv_cq* which = nullptr;
      void* context = nullptr;
      ASSERT_EQ(ibv_get_cq_event(channel.get(), &which, &context), 0);
      ibv_ack_cq_events(which, 1);
    };

    ASSERT_EQ(ibv_req_notify_cq(cq.get(), 0), 0);
    endpoint.PostAll({{IBV_WR_SEND}, {IBV_WR_SEND}});
    ASSERT_TRUE(IsReadable(channel->fd));
    take_event();

    ASSERT_EQ(ibv_req_notify_cq(cq.get(), 0), 0);
    const auto start = std::chrono::steady_clock::now();
    endpoint.Post({IBV_WR_SEND});
    ASSERT_TRUE(BecomesReadable(channel->fd));
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(50));
    take_event();
  });
}

TEST(QuirkTest, NeedsSendQueue) {
  On("", [](const Pd& pd) { EXPECT_EQ(QpErrorWith(pd, &ibv_qp_cap::max_send_wr, 0), 0); });
  On("--set needs-send-queue=true", [](const Pd& pd) {
    EXPECT_EQ(QpErrorWith(pd, &ibv_qp_cap::max_send_wr, 0), EINVAL);
    EXPECT_EQ(QpErrorWith(pd, &ibv_qp_cap::max_send_wr, 1), 0);
    EXPECT_EQ(QpErrorWith(pd, &ibv_qp_cap::max_recv_wr, 0), 0);
  });
}

// What a device says, apart from what it does.

TEST(AdvertisedTest, AClaimedCapabilityIsRefusedAllTheSame) {
  On("--set windows=false --set odp=false --set claimed=windows,odp", [](const Pd& pd) {
    EXPECT_TRUE(pd.device().Has(IBV_DEVICE_MEM_WINDOW));
    EXPECT_GT(pd.device().Limits().max_mw, 0);
    EXPECT_EQ(pd.device().Attributes().odp_caps.general_caps, IBV_ODP_SUPPORT);
    EXPECT_EQ(CreationError(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1)), EOPNOTSUPP);
    EXPECT_EQ(MrError(pd, kOnDemand), EOPNOTSUPP);
  });
}

TEST(AdvertisedTest, AHiddenCapabilityWorksAllTheSame) {
  On("--set hidden=srq,atomic-write", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Limits().max_srq, 0);
    EXPECT_FALSE(pd.device().Has(kCanAtomicWrite));
    EXPECT_EQ(SrqError(pd), 0);
    auto [client, server] = ConnectedPair(Modest(pd, IBV_QPT_RC, IBV_QP_EX_WITH_ATOMIC_WRITE));
    const Region target = server.Register(8);
    client.AtomicWrite(target, 42);
    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_EQ(target.Word(), 42);
  });
}

TEST(AdvertisedTest, FlagsAndTheNumberOfWindows) {
  On("--set device_cap_flags=2 --set advertised_max_mw=0", [](const Pd& pd) {
    EXPECT_TRUE(pd.device().Has(IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_MEM_WINDOW));
    EXPECT_FALSE(pd.device().Has(IBV_DEVICE_RC_RNR_NAK_GEN));
    EXPECT_EQ(pd.device().Limits().max_mw, 0);
    EXPECT_EQ(CreationError(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1)), 0);
  });
}

// On-demand paging, for each transport and operation.

struct PagedOperation {
  std::string name;
  uint32_t bit;
  ibv_wr_opcode opcode;
  bool local;   // Whether it covers the requester's buffer,
  bool remote;  // and the responder's.
};

// clang-format off
const std::vector<PagedOperation> kPagedOperations = {
    {"send",         IBV_ODP_SUPPORT_SEND,            IBV_WR_SEND,                 true,  false},
    {"recv",         IBV_ODP_SUPPORT_RECV,            IBV_WR_SEND,                 false, true},
    {"srq-recv",     IBV_ODP_SUPPORT_SRQ_RECV,        IBV_WR_SEND,                 false, true},
    {"write",        IBV_ODP_SUPPORT_WRITE,           IBV_WR_RDMA_WRITE,           true,  true},
    {"read",         IBV_ODP_SUPPORT_READ,            IBV_WR_RDMA_READ,            true,  true},
    {"atomic",       IBV_ODP_SUPPORT_ATOMIC,          IBV_WR_ATOMIC_FETCH_AND_ADD, true,  true},
    {"flush",        URXEDV_ODP_SUPPORT_FLUSH,        IBV_WR_FLUSH,                false, true},
    {"atomic-write", URXEDV_ODP_SUPPORT_ATOMIC_WRITE, IBV_WR_ATOMIC_WRITE,         false, true},
};
// clang-format on

bool Carries(ibv_qp_type type, const PagedOperation& operation) {
  if (operation.opcode == IBV_WR_FLUSH && ProviderLacksFlush()) return false;
  if (type == IBV_QPT_UD) return operation.opcode == IBV_WR_SEND;
  if (type == IBV_QPT_UC) return operation.opcode == IBV_WR_SEND || operation.name == "write";
  return type == IBV_QPT_RC || (operation.name != "recv" && !IsStockProvider());
}

// With the buffer paged on demand at one end.
void ExpectPaging(const Pd& pd, ibv_qp_type type, const PagedOperation& operation, bool local,
                  bool works) {
  SCOPED_TRACE(operation.name + " on " + NameOf(type) + (local ? ", local" : ", remote"));
  Options receiver = {.type = type, .pd = pd};
  if (operation.name == "srq-recv") receiver.srq = Srq(pd);
  auto [client, server] = type == IBV_QPT_XRC_SEND
                              ? XrcPair(Srq(Xrcd(pd.device())), {.pd = pd})
                              : ConnectedPair({.type = type, .pd = pd}, receiver);
  const Region source = client.RegisterFilled(8, local ? kOnDemand : kReadWrite);
  const Region target = server.Register(kPage, kFlushAccess | (local ? kReadWrite : kOnDemand));
  server.Receive(target);

  client.Post({operation.opcode, {source}, target.Part(0, 8)});

  if (local) {
    EXPECT_THAT(client.NextCompletion(), HasStatus(works ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR));
  } else if (operation.opcode == IBV_WR_SEND) {
    EXPECT_THAT(server.NextCompletion(), HasStatus(works ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR));
  } else if (type != IBV_QPT_UC) {
    EXPECT_THAT(client.NextCompletion(), HasStatus(works ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR));
  } else {
    // UC drops it in silence, and takes the next message.
    client.Post({IBV_WR_SEND});
    EXPECT_THAT(server.NextCompletion(), Succeeded());
    EXPECT_EQ(target.IsZero(), !works);
  }
}

class PagingTest : public testing::TestWithParam<ibv_qp_type> {};

uint32_t OdpCapsOf(const Device& device, ibv_qp_type type) {
  const ibv_device_attr_ex attributes = device.Attributes();
  const auto& caps = attributes.odp_caps.per_transport_caps;
  if (type == IBV_QPT_XRC_SEND) return attributes.xrc_odp_caps;
  if (type == IBV_QPT_RC) return caps.rc_odp_caps;
  return type == IBV_QPT_UC ? caps.uc_odp_caps : caps.ud_odp_caps;
}

TEST_P(PagingTest, OnlyTheListedOperationOfThatTransportWorks) {
  SKIP_IF(IsStockProvider() && GetParam() == IBV_QPT_XRC_SEND, "the rxe provider has no XRC");
  std::string key = std::string("odp_") + NameOf(GetParam());
  key[4] = static_cast<char>(tolower(key[4]));
  for (const PagedOperation& listed : kPagedOperations) {
    if (!Carries(GetParam(), listed)) continue;
    On("--set " + key + "=" + listed.name, [&](const Pd& pd) {
      EXPECT_EQ(OdpCapsOf(pd.device(), GetParam()), listed.bit);
      for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND}) {
        for (const PagedOperation& operation : kPagedOperations) {
          if (!Carries(type, operation)) continue;
          const bool works = type != GetParam() || &operation == &listed;
          if (operation.local) ExpectPaging(pd, type, operation, /*local=*/true, works);
          if (operation.remote) ExpectPaging(pd, type, operation, /*local=*/false, works);
        }
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, PagingTest,
                         testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND),
                         TypeName);

TEST(AdvertisedTest, PagingThatIsClaimedStillFails) {
  On("--set odp_rc=recv --set advertised_odp_rc=send", [](const Pd& pd) {
    EXPECT_EQ(OdpCapsOf(pd.device(), IBV_QPT_RC), IBV_ODP_SUPPORT_SEND);
    EXPECT_EQ(OdpCapsOf(pd.device(), IBV_QPT_UD), OdpCapsOf(FullPd().device(), IBV_QPT_UD));
    ExpectPaging(pd, IBV_QPT_RC, kPagedOperations[0], /*local=*/true, /*works=*/false);
    ExpectPaging(pd, IBV_QPT_RC, kPagedOperations[1], /*local=*/false, /*works=*/true);
  });
}

// The paired GID layout.

constexpr const char* kPaired = "--set gid_layout=paired";

int GidsInUse(const Device& device) {
  int count = 0;
  while (device.Gid(count).global.interface_id != 0) ++count;
  return count;
}

TEST(PairedGidTest, EachAddressIsVersion1AndThenVersion2) {
  On(kPaired, [](const Pd& pd) {
    // Index 0 of the plain layout repeats index 1, and so does the first pair here.
    std::vector<std::string> addresses = {"::ffff:127.0.0.1", "::ffff:127.0.0.1"};
    const int count = GidsInUse(pd.device());
    if (count > 4) addresses.emplace_back("::1");
    ASSERT_EQ(count, 2 * addresses.size());
    for (int index = 0; index < count; ++index) {
      SCOPED_TRACE(index);
      const bool odd = index % 2 != 0;
      ibv_gid_entry entry = {};
      EXPECT_EQ(ibv_query_gid_ex(pd.device().get(), kPort, index, &entry, 0), 0);
      EXPECT_EQ(Text(entry.gid), addresses[index / 2]);
      EXPECT_EQ(entry.gid_type, odd ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1);
      const std::string file = std::to_string(index);
      EXPECT_EQ(Text(GidOf(Sysfs("ports/1/gids/" + file).c_str())), Text(entry.gid));
      EXPECT_EQ(Sysfs("ports/1/gid_attrs/types/" + file), odd ? "RoCE v2" : "IB/RoCE v1");
      EXPECT_EQ(Sysfs("ports/1/gid_attrs/ndevs/" + file), "lo");
    }
    std::array<ibv_gid_entry, 32> table = {};
    EXPECT_EQ(ibv_query_gid_ex(pd.device().get(), kPort, count, table.data(), 0), ENODATA);
    ASSERT_EQ(ibv_query_gid_table(pd.device().get(), table.data(), table.size(), 0), count);
    EXPECT_EQ(table[2].gid_type, IBV_GID_TYPE_ROCE_V1);
    EXPECT_EQ(table[3].gid_type, IBV_GID_TYPE_ROCE_V2);
  });
}

TEST(PairedGidTest, EachIndexCarriesTraffic) {
  On(kPaired, [](const Pd& pd) {
    for (int index = 0; index < GidsInUse(pd.device()); ++index) {
      for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD}) {
        const Options paired = {.type = type, .pd = pd, .gid_index = static_cast<uint8_t>(index)};
        // Only the first device has ::1, which follows the two pairs of IPv4.
        const Options plain = index < 4 ? Options{.type = type, .pd = FullPd()} : paired;
        Pair out = ConnectedPair(paired, plain);
        Pair in = ConnectedPair(plain, paired);
        EXPECT_TRUE(Delivers(out)) << index;
        EXPECT_TRUE(Delivers(in)) << index;
      }
    }
  });
}

TEST(PairedGidTest, AnAnswerToADatagramLeavesFromAVersion2Entry) {
  On(kPaired, [](const Pd& pd) {
    auto [client, server] = ModestPair(FullPd(), pd, IBV_QPT_UD);
    const Region inbox = server.Register(kPage);
    server.Receive(inbox);
    client.Post({IBV_WR_SEND});
    ibv_wc received = server.NextCompletion();

    ibv_ah_attr route = {};
    ASSERT_EQ(ibv_init_ah_from_wc(pd.device().get(), kPort, &received,
                                  reinterpret_cast<ibv_grh*>(inbox.data), &route),
              0);
    EXPECT_EQ(route.grh.sgid_index % 2, 1);
  });
}

TEST(PairedGidTest, TheConnectionManagerChoosesAVersion2Entry) {
  On(kPaired, [](const Pd& pd) {
    for (int index = 0; index < GidsInUse(pd.device()); index += 2) {
      const ibv_gid gid = pd.device().Gid(index);
      const Id listener = Listener(SocketAddress(HostOf(gid)));
      auto [client, server] = Complete(Connecting(listener.local()), listener);
      for (const Id* side : {&client, &server}) {
        const int chosen = side->QueryQp().ah_attr.grh.sgid_index;
        EXPECT_EQ(chosen % 2, 1);
        EXPECT_EQ(Text(pd.device().Gid(chosen)), Text(gid));
      }
      EXPECT_TRUE(CarriesData(client, server));
    }
  });
}

TEST(ConnectionManagerTest, PassesOverADeviceThatLacksIt) {
  On("--set no-connection-manager=true", [](const Pd&) {
    auto [client, server] = Connected();
    EXPECT_EQ(ibv_get_device_name(client->verbs->device), FullPd().device().Name());
    EXPECT_TRUE(CarriesData(client, server));
  });
}

}  // namespace
}  // namespace urxe::test
