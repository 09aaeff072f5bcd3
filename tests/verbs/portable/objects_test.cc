// Queries, memory registration, limits and the lifetimes of objects.
#include <sys/mman.h>

#include <array>
#include <set>
#include <vector>

#include "tests/support/harness.h"

namespace urxe::test {
namespace {

int RegistrationError(const Pd& pd, void* start, size_t size, int access) {
  return CreationError(
      ibv_reg_mr_iova2(pd.get(), start, size, reinterpret_cast<uintptr_t>(start), access));
}

int RegistrationError(int access) {
  const Mapping page(kPage);
  return RegistrationError(Pd(), page.data(), kPage, access);
}

TEST(DeviceTest, IsAChannelAdapterWithAGuid) {
  const Device device;

  EXPECT_EQ(device.get()->device->node_type, IBV_NODE_CA);
  EXPECT_EQ(device.get()->device->transport_type, IBV_TRANSPORT_IB);
  EXPECT_NE(device.Limits().node_guid, 0);
  EXPECT_EQ(device.Limits().node_guid, ibv_get_device_guid(device.get()->device));
  EXPECT_GE(device.get()->num_comp_vectors, 1);
}

TEST(DeviceTest, BothQueriesAgree) {
  const Device device;
  const ibv_device_attr plain = device.Limits();
  ibv_device_attr_ex extended = {};

  ASSERT_EQ(ibv_query_device_ex(device.get(), nullptr, &extended), 0);

  EXPECT_EQ(extended.orig_attr.max_qp, plain.max_qp);
  EXPECT_EQ(extended.orig_attr.max_sge, plain.max_sge);
  EXPECT_EQ(extended.orig_attr.phys_port_cnt, plain.phys_port_cnt);
  EXPECT_EQ(static_cast<uint32_t>(extended.device_cap_flags_ex), plain.device_cap_flags);
}

TEST(PortTest, IsActiveEthernet) {
  const ibv_port_attr port = Device().Port();

  EXPECT_EQ(port.state, IBV_PORT_ACTIVE);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
  EXPECT_EQ(port.lid, 0);
  EXPECT_GE(port.active_mtu, IBV_MTU_256);
  EXPECT_LE(port.active_mtu, port.max_mtu);
}

TEST(PortTest, NumbersRunFromOneToThePortCount) {
  const Device device;
  ibv_port_attr port = {};

  EXPECT_EQ(ibv_query_port(device.get(), 0, &port), EINVAL);
  EXPECT_EQ(ibv_query_port(device.get(), device.Limits().phys_port_cnt + 1, &port), EINVAL);
}

TEST(PortTest, HasTheDefaultPartitionKey) {
  const Device device;
  __be16 pkey = 0;

  ASSERT_EQ(ibv_query_pkey(device.get(), kPort, 0, &pkey), 0);

  EXPECT_EQ(pkey, 0xffff);
  EXPECT_EQ(ibv_get_pkey_index(device.get(), kPort, pkey), 0);
  EXPECT_NE(ibv_query_pkey(device.get(), kPort, device.Port().pkey_tbl_len, &pkey), 0);
}

TEST(GidTest, EveryQueryGivesTheSameRoceV2Entry) {
  const Device device;
  const ibv_gid gid = device.Gid();
  ibv_gid_entry entry = {};
  std::array<ibv_gid_entry, 64> table = {};

  ASSERT_EQ(ibv_query_gid_ex(device.get(), kPort, kGidIndex, &entry, 0), 0);
  ASSERT_GT(ibv_query_gid_table(device.get(), table.data(), table.size(), 0), kGidIndex);

  EXPECT_NE(gid.global.interface_id, 0);
  EXPECT_THAT(entry.gid.raw, testing::ElementsAreArray(gid.raw));
  EXPECT_THAT(table[kGidIndex].gid.raw, testing::ElementsAreArray(gid.raw));
  EXPECT_EQ(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
  EXPECT_NE(entry.ndev_ifindex, 0);
}

TEST(GidTest, UnusedEntriesAreEmptyAndTheTableEnds) {
  const Device device;
  const int length = device.Port().gid_tbl_len;
  ibv_gid_entry entry = {};

  EXPECT_THAT(device.Gid(length - 1).raw, testing::Each(0));
  EXPECT_EQ(ibv_query_gid_ex(device.get(), kPort, length - 1, &entry, 0), ENODATA);
  EXPECT_NE(ibv_query_gid(device.get(), kPort, length, &entry.gid), 0);
}

TEST(RegistrationTest, EachRegistrationOfAPageHasItsOwnKeys) {
  const Pd pd;
  const Mapping page(kPage);
  std::vector<Owned<ibv_mr>> regions;
  std::set<uint32_t> lkeys;
  std::set<uint32_t> rkeys;

  for (int i = 0; i < 100; ++i) {
    regions.emplace_back(ibv_reg_mr(pd.get(), page.data(), kPage, kReadWrite));
    ASSERT_NE(regions.back(), nullptr);
    lkeys.insert(regions.back()->lkey);
    rkeys.insert(regions.back()->rkey);
  }

  EXPECT_EQ(lkeys.size(), regions.size());
  EXPECT_EQ(rkeys.size(), regions.size());
}

TEST(RegistrationTest, RemoteChangesNeedLocalWrite) {
  EXPECT_EQ(RegistrationError(IBV_ACCESS_REMOTE_WRITE), EINVAL);
  EXPECT_EQ(RegistrationError(IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
  EXPECT_EQ(RegistrationError(IBV_ACCESS_REMOTE_READ), 0);
  EXPECT_EQ(RegistrationError(0), 0);
}

TEST(RegistrationTest, UnknownFlagsAreInvalid) {
  for (const int bit : {10, 15, 19, 30}) {
    EXPECT_EQ(RegistrationError(IBV_ACCESS_LOCAL_WRITE | 1 << bit), EINVAL) << "bit " << bit;
  }
}

TEST(RegistrationTest, OptionalFlagsNeverFail) {
  for (int bit = 20; bit <= 29; ++bit) {
    EXPECT_EQ(RegistrationError(IBV_ACCESS_LOCAL_WRITE | 1 << bit), 0) << "bit " << bit;
  }
}

TEST(RegistrationTest, FlagsFollowTheCapabilities) {
  const Device device;
  const bool has_odp = (device.Attributes().odp_caps.general_caps & IBV_ODP_SUPPORT) != 0;

  EXPECT_EQ(RegistrationError(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_FLUSH_GLOBAL),
            device.Has(kCanFlushGlobal) ? 0 : EOPNOTSUPP);
  EXPECT_EQ(RegistrationError(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND),
            has_odp ? 0 : EOPNOTSUPP);
}

TEST(RegistrationTest, EveryPageMustBeMapped) {
  const Pd pd;
  const Mapping pages(3 * kPage);
  ASSERT_EQ(munmap(pages.data() + kPage, kPage), 0);

  EXPECT_EQ(RegistrationError(pd, pages.data(), 3 * kPage, 0), EFAULT);
  EXPECT_EQ(RegistrationError(pd, pages.data() + kPage - 1, 2, kReadWrite), EFAULT);
  EXPECT_EQ(RegistrationError(pd, nullptr, kPage, kReadWrite), EFAULT);
  EXPECT_EQ(RegistrationError(pd, pages.data(), kPage, kReadWrite), 0);
}

TEST(RegistrationTest, ThePagesMustAllowTheAccess) {
  const Pd pd;
  const Mapping page(kPage);

  page.Protect(PROT_READ);
  EXPECT_EQ(RegistrationError(pd, page.data(), kPage, IBV_ACCESS_LOCAL_WRITE), EFAULT);
  EXPECT_EQ(RegistrationError(pd, page.data(), kPage, IBV_ACCESS_REMOTE_READ), 0);
  page.Protect(PROT_NONE);
  EXPECT_EQ(RegistrationError(pd, page.data(), kPage, IBV_ACCESS_REMOTE_READ), EFAULT);
}

TEST(RegistrationTest, ARangeThatWrapsIsInvalid) {
  const Mapping page(kPage);

  EXPECT_EQ(RegistrationError(Pd(), page.data(), SIZE_MAX - kPage, 0), EINVAL);
}

TEST(RegistrationTest, TheIovaSharesItsPageOffsetWithTheAddress) {
  const Pd pd;
  const Mapping page(kPage);

  EXPECT_EQ(CreationError(ibv_reg_mr_iova2(pd.get(), page.data() + 8, 8, 0x7008, 0)), 0);
  EXPECT_EQ(CreationError(ibv_reg_mr_iova2(pd.get(), page.data() + 8, 8, 0x7000, 0)), EINVAL);
}

TEST(RegistrationTest, LeavesTheContentsAlone) {
  const Pd pd;
  const Region region(pd, Mapping(4 * kPage));
  const Region copy(pd, Mapping(4 * kPage));
  region.Fill();
  copy.Fill();

  ASSERT_EQ(RegistrationError(pd, region.data, region.size, kReadWrite), 0);

  EXPECT_TRUE(SameBytes(region, copy));
}

TEST(LifetimeTest, APdIsBusyWithAnMr) {
  const Pd pd;
  const Region region(pd, Mapping(kPage));

  EXPECT_EQ(ibv_dealloc_pd(pd.get()), EBUSY);
}

TEST(LifetimeTest, APdAndACqAreBusyWithAQpAndGoOnWorking) {
  auto [client, server] = ConnectedPair();

  ASSERT_EQ(ibv_dealloc_pd(client.pd().get()), EBUSY);
  ASSERT_EQ(ibv_destroy_cq(client.cq().get()), EBUSY);

  client.Post({IBV_WR_RDMA_WRITE});
  EXPECT_THAT(client.NextCompletion(), Succeeded());
}

TEST(LifetimeTest, AChannelIsBusyWithACq) {
  const Device device;
  const Owned<ibv_comp_channel> channel(ibv_create_comp_channel(device.get()));
  const Cq cq(device, 1, channel.get());

  EXPECT_EQ(ibv_destroy_comp_channel(channel.get()), EBUSY);
}

TEST(LifetimeTest, ObjectsOfAnotherContextAreUnknown) {
  const Pd pd;
  const Cq foreign(Device(), 1);
  ibv_qp_init_attr attributes = {
      .send_cq = foreign.get(), .recv_cq = foreign.get(), .qp_type = IBV_QPT_RC};

  EXPECT_EQ(CreationError(ibv_create_qp(pd.get(), &attributes)), EINVAL);
}

TEST(LimitTest, CqSize) {
  const Device device;
  const int limit = device.Limits().max_cqe;

  for (const int entries : {1, 100, limit}) EXPECT_GE(Cq(device, entries).get()->cqe, entries);
  for (const int entries : {0, -1, limit + 1}) {
    EXPECT_EQ(CreationError(ibv_create_cq(device.get(), entries, nullptr, nullptr, 0)), EINVAL)
        << entries << " entries";
  }
}

TEST(LimitTest, CompletionVector) {
  const Device device;
  const int count = device.get()->num_comp_vectors;

  EXPECT_EQ(CreationError(ibv_create_cq(device.get(), 1, nullptr, nullptr, count - 1)), 0);
  EXPECT_EQ(CreationError(ibv_create_cq(device.get(), 1, nullptr, nullptr, count)), EINVAL);
}

TEST(LimitTest, QpCapacity) {
  const Pd pd;
  const Cq cq(pd.device(), 1);
  const uint32_t max_wr = pd.device().Limits().max_qp_wr;
  const uint32_t max_sge = pd.device().Limits().max_sge;
  const auto error_for = [&](const ibv_qp_cap& capacity) {
    ibv_qp_init_attr attributes = {
        .send_cq = cq.get(), .recv_cq = cq.get(), .cap = capacity, .qp_type = IBV_QPT_RC};
    return CreationError(ibv_create_qp(pd.get(), &attributes));
  };

  EXPECT_EQ(error_for({}), 0);
  EXPECT_EQ(error_for({.max_send_sge = max_sge, .max_recv_sge = max_sge}), 0);
  EXPECT_EQ(error_for({.max_send_wr = max_wr + 1}), EINVAL);
  EXPECT_EQ(error_for({.max_recv_wr = max_wr + 1}), EINVAL);
  EXPECT_EQ(error_for({.max_send_sge = max_sge + 1}), EINVAL);
  EXPECT_EQ(error_for({.max_recv_sge = max_sge + 1}), EINVAL);
  EXPECT_EQ(error_for({.max_inline_data = 1 << 20}), EINVAL);
}

TEST(LimitTest, AQpGetsAtLeastWhatItAskedFor) {
  const ibv_qp_cap granted = Endpoint({.capacity = {100, 50, 3, 2, 70}}).capacity();

  EXPECT_GE(granted.max_send_wr, 100);
  EXPECT_GE(granted.max_recv_wr, 50);
  EXPECT_GE(granted.max_send_sge, 3);
  EXPECT_GE(granted.max_recv_sge, 2);
  EXPECT_GE(granted.max_inline_data, 70);
}

TEST(LimitTest, AnUnknownSendOperationIsUnsupported) {
  const Pd pd;
  const Cq cq(pd.device(), 1);

  EXPECT_EQ(CreationError(CreateQpWith(pd, cq, IBV_QP_EX_WITH_TSO)), EOPNOTSUPP);
}

}  // namespace
}  // namespace urxe::test
