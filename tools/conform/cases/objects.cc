// Queries, memory registration, limits and the lifetimes of objects.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

int RegistrationError(const Pd& pd, void* start, size_t size, int access) {
  return CreationError(RegisterMemory(pd.get(), start, size, access));
}

int RegistrationError(int access) {
  const Mapping page(kPage);
  return RegistrationError(Pd(), page.data(), kPage, access);
}

CASE(DeviceTest, IsAChannelAdapterWithAGuid, "Linux: copy_query_dev_fields",
     "A RoCE device is a channel adapter, and both queries give the same GUID.") {
  const Device device;

  EXPECT_EQ(device.get()->device->node_type, IBV_NODE_CA);
  EXPECT_EQ(device.get()->device->transport_type, IBV_TRANSPORT_IB);
  EXPECT_NE(device.Limits().node_guid, 0);
  EXPECT_EQ(device.Limits().node_guid, ibv_get_device_guid(device.get()->device));
  EXPECT_GE(device.get()->num_comp_vectors, 1);
}

CASE(DeviceTest, BothQueriesAgree, "ibv_query_device_ex(3)",
     "The extended query includes the plain one.") {
  const Device device;
  const ibv_device_attr plain = device.Limits();
  ibv_device_attr_ex extended = {};

  ASSERT_EQ(ibv_query_device_ex(device.get(), nullptr, &extended), 0);

  EXPECT_EQ(extended.orig_attr.max_qp, plain.max_qp);
  EXPECT_EQ(extended.orig_attr.max_sge, plain.max_sge);
  EXPECT_EQ(extended.orig_attr.phys_port_cnt, plain.phys_port_cnt);
  EXPECT_EQ(static_cast<uint32_t>(extended.device_cap_flags_ex), plain.device_cap_flags);
}

CASE(PortTest, IsActiveEthernet, "ibv_query_port(3)",
     "An active port has an MTU that is no larger than its greatest.") {
  const ibv_port_attr port = Device().Port();

  EXPECT_EQ(port.state, IBV_PORT_ACTIVE);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
  EXPECT_GE(port.active_mtu, IBV_MTU_256);
  EXPECT_LE(port.active_mtu, port.max_mtu);
}

CASE(PortTest, HasNoLid, "IBTA: RoCE", "RoCE has no LIDs, so a port reports 0.") {
  EXPECT_EQ(Device().Port().lid, 0);
}

CASE(PortTest, NumbersRunFromOneToThePortCount, "Linux: ib_query_port",
     "Ports are numbered from 1 to phys_port_cnt.") {
  const Device device;
  ibv_port_attr port = {};

  EXPECT_EQ(ibv_query_port(device.get(), 0, &port), EINVAL);
  EXPECT_EQ(ibv_query_port(device.get(), device.Limits().phys_port_cnt + 1, &port), EINVAL);
}

CASE(PortTest, HasTheDefaultPartitionKey, "Linux: rxe_query_pkey",
     "The P_Key table has the default key first, and ends at pkey_tbl_len.") {
  const Device device;
  __be16 pkey = 0;

  ASSERT_EQ(ibv_query_pkey(device.get(), kPort, 0, &pkey), 0);

  EXPECT_EQ(pkey, 0xffff);
  EXPECT_EQ(ibv_get_pkey_index(device.get(), kPort, pkey), 0);
  EXPECT_NE(ibv_query_pkey(device.get(), kPort, device.Port().pkey_tbl_len, &pkey), 0);
}

CASE(GidTest, EveryQueryGivesTheSameRoceV2Entry, "ibv_query_gid_table(3)",
     "The three queries of a GID agree, and name its network interface.") {
  const Device device;
  const ibv_gid gid = device.Gid();
  ibv_gid_entry entry = {};
  std::vector<ibv_gid_entry> table(device.Port().gid_tbl_len * device.Limits().phys_port_cnt);

  ASSERT_EQ(ibv_query_gid_ex(device.get(), kPort, subject.gid_index, &entry, 0), 0);
  ASSERT_GT(ibv_query_gid_table(device.get(), table.data(), table.size(), 0), 0);
  const auto listed = std::ranges::find(table, entry.gid_index, &ibv_gid_entry::gid_index);
  ASSERT_NE(listed, table.end());

  EXPECT_NE(gid.global.interface_id, 0);
  EXPECT_THAT(entry.gid.raw, testing::ElementsAreArray(gid.raw));
  EXPECT_THAT(listed->gid.raw, testing::ElementsAreArray(gid.raw));
  EXPECT_EQ(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
  EXPECT_NE(entry.ndev_ifindex, 0);
}

CASE(GidTest, UnusedEntriesAreEmptyAndTheTableEnds, "ibv_query_gid_ex(3)",
     "An unused GID is zero or ENODATA, and the table ends at gid_tbl_len.") {
  const Device device;
  const int length = device.Port().gid_tbl_len;
  ibv_gid_entry entry = {};

  for (int index = 0; index < length; ++index) {
    const bool unused = Text(device.Gid(index)) == "::";
    EXPECT_EQ(ibv_query_gid_ex(device.get(), kPort, index, &entry, 0), unused ? ENODATA : 0)
        << index;
  }
  EXPECT_NE(ibv_query_gid(device.get(), kPort, length, &entry.gid), 0);
}

CASE(GidTest, AnUnusedEntryHasNoAttributes, "Linux: _show_port_gid_attr",
     "Reading the type or the interface of an unused GID in sysfs gives EINVAL.") {
  const Device device;
  const int last = device.Port().gid_tbl_len - 1;
  if (Text(device.Gid(last)) != "::") Skip("the GID table is full");

  for (const char* attribute : {"types/", "ndevs/"}) {
    const std::string path = device.get()->device->ibdev_path + std::string("/ports/1/gid_attrs/") +
                             attribute + std::to_string(last);
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    char first = 0;
    EXPECT_EQ(read(file.get(), &first, 1), -1) << path;
    EXPECT_EQ(errno, EINVAL) << path;
  }
}

CASE(RegistrationTest, EachRegistrationOfAPageHasItsOwnKeys, "IBTA: memory regions",
     "Memory may be registered many times, and each MR has keys of its own.") {
  const Pd pd;
  const Mapping page(kPage);
  std::vector<Owned<ibv_mr>> regions;
  std::set<uint32_t> lkeys;
  std::set<uint32_t> rkeys;

  for (int i = 0; i < 100; ++i) {
    regions.emplace_back(RegisterMemory(pd.get(), page.data(), kPage, kReadWrite));
    ASSERT_NE(regions.back(), nullptr);
    lkeys.insert(regions.back()->lkey);
    rkeys.insert(regions.back()->rkey);
  }

  EXPECT_EQ(lkeys.size(), regions.size());
  EXPECT_EQ(rkeys.size(), regions.size());
}

CASE(RegistrationTest, RemoteChangesNeedLocalWrite, "ibv_reg_mr(3)",
     "REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE.") {
  EXPECT_EQ(RegistrationError(IBV_ACCESS_REMOTE_WRITE), EINVAL);
  EXPECT_EQ(RegistrationError(IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
  EXPECT_EQ(RegistrationError(IBV_ACCESS_REMOTE_READ), 0);
  EXPECT_EQ(RegistrationError(0), 0);
}

CASE(RegistrationTest, UnknownFlagsAreInvalid, "Linux: ib_check_mr_access",
     "An unknown access flag gives EINVAL.") {
  for (const int bit : {10, 15, 19, 30}) {
    EXPECT_EQ(RegistrationError(IBV_ACCESS_LOCAL_WRITE | 1 << bit), EINVAL) << "bit " << bit;
  }
}

CASE(RegistrationTest, OptionalFlagsNeverFail, "Linux: ib_check_mr_access",
     "The access flags from bit 20 to 29 are optional, and never a reason to fail.") {
  for (int bit = 20; bit <= 29; ++bit) {
    EXPECT_EQ(RegistrationError(IBV_ACCESS_LOCAL_WRITE | 1 << bit), 0) << "bit " << bit;
  }
}

CASE(RegistrationTest, EveryPageMustBeMapped, "Linux: ib_umem_get",
     "Registering a range with an unmapped page gives EFAULT.") {
  const Pd pd;
  const Mapping pages(3 * kPage);
  ASSERT_EQ(munmap(pages.data() + kPage, kPage), 0);

  EXPECT_EQ(RegistrationError(pd, pages.data(), 3 * kPage, 0), EFAULT);
  EXPECT_EQ(RegistrationError(pd, pages.data() + kPage - 1, 2, kReadWrite), EFAULT);
  EXPECT_EQ(RegistrationError(pd, nullptr, kPage, kReadWrite), EFAULT);
  EXPECT_EQ(RegistrationError(pd, pages.data(), kPage, kReadWrite), 0);
}

CASE(RegistrationTest, ThePagesMustAllowTheAccess, "Linux: ib_umem_get",
     "Registering pages for an access that they forbid gives EFAULT.") {
  const Pd pd;
  const Mapping page(kPage);

  page.Protect(PROT_READ);
  EXPECT_EQ(RegistrationError(pd, page.data(), kPage, IBV_ACCESS_LOCAL_WRITE), EFAULT);
  EXPECT_EQ(RegistrationError(pd, page.data(), kPage, IBV_ACCESS_REMOTE_READ), 0);
  page.Protect(PROT_NONE);
  EXPECT_EQ(RegistrationError(pd, page.data(), kPage, IBV_ACCESS_REMOTE_READ), EFAULT);
}

CASE(RegistrationTest, ARangeThatWrapsIsInvalid, "Linux: ib_umem_get",
     "A range that wraps round the address space gives EINVAL.") {
  const Mapping page(kPage);

  EXPECT_EQ(RegistrationError(Pd(), page.data(), SIZE_MAX - kPage, 0), EINVAL);
}

CASE(RegistrationTest, TheIovaSharesItsPageOffsetWithTheAddress, "Linux: ib_uverbs_reg_mr",
     "The IOVA and the address have the same offset in their page.") {
  const Pd pd;
  const Mapping page(kPage);

  EXPECT_EQ(CreationError(RegisterMemory(pd.get(), page.data() + 8, 8, 0, 0x7008)), 0);
  EXPECT_EQ(CreationError(RegisterMemory(pd.get(), page.data() + 8, 8, 0, 0x7000)), EINVAL);
}

CASE(RegistrationTest, LeavesTheContentsAlone, "Linux: ib_umem_get",
     "Registration pins the pages, and changes no byte.") {
  const Pd pd;
  const Region region(pd, Mapping(4 * kPage));
  const Region copy(pd, Mapping(4 * kPage));
  region.Fill();
  copy.Fill();

  ASSERT_EQ(RegistrationError(pd, region.data, region.size, kReadWrite), 0);

  EXPECT_TRUE(SameBytes(region, copy));
}

CASE(LifetimeTest, APdIsBusyWithAnMr, "ibv_alloc_pd(3)",
     "A PD cannot be freed while it has an MR.") {
  const Pd pd;
  const Region region(pd, Mapping(kPage));

  EXPECT_EQ(ibv_dealloc_pd(pd.get()), EBUSY);
}

CASE(LifetimeTest, APdAndACqAreBusyWithAQpAndGoOnWorking, "ibv_create_cq(3)",
     "A PD and a CQ cannot be destroyed while a QP uses them.") {
  auto [client, server] = ConnectedPair();

  ASSERT_EQ(ibv_dealloc_pd(client.pd().get()), EBUSY);
  ASSERT_EQ(ibv_destroy_cq(client.cq().get()), EBUSY);

  client.Post({IBV_WR_RDMA_WRITE});
  EXPECT_THAT(client.NextCompletion(), Succeeded());
}

CASE(LifetimeTest, AChannelIsBusyWithACq, "ibv_create_comp_channel(3)",
     "A channel cannot be destroyed while a CQ uses it.") {
  const Device device;
  const Owned<ibv_comp_channel> channel(ibv_create_comp_channel(device.get()));
  const Cq cq(device, 1, channel.get());

  EXPECT_EQ(ibv_destroy_comp_channel(channel.get()), EBUSY);
}

CASE(LifetimeTest, ObjectsOfAnotherContextAreUnknown, "Linux: rdma_lookup_get_uobject",
     "A QP cannot use a CQ of another context.") {
  Needs(Ability::kRc);
  const Pd pd;
  const Cq foreign(Device(), 1);
  ibv_qp_init_attr attributes = {
      .send_cq = foreign.get(), .recv_cq = foreign.get(), .qp_type = IBV_QPT_RC};

  EXPECT_EQ(CreationError(ibv_create_qp(pd.get(), &attributes)), EINVAL);
}

CASE(LimitTest, CqSize, "Linux: rxe_cq_chk_attr",
     "A CQ has at least the size asked for, which is from 1 to max_cqe.") {
  const Device device;
  const int limit = device.Limits().max_cqe;

  for (const int entries : {1, 100, limit}) EXPECT_GE(Cq(device, entries).get()->cqe, entries);
  for (const int entries : {0, -1, limit + 1}) {
    EXPECT_EQ(CreationError(ibv_create_cq(device.get(), entries, nullptr, nullptr, 0)), EINVAL)
        << entries << " entries";
  }
}

CASE(LimitTest, CompletionVector, "ibv_create_cq(3)",
     "The completion vector is below num_comp_vectors.") {
  const Device device;
  const int count = device.get()->num_comp_vectors;

  EXPECT_EQ(CreationError(ibv_create_cq(device.get(), 1, nullptr, nullptr, count - 1)), 0);
  EXPECT_EQ(CreationError(ibv_create_cq(device.get(), 1, nullptr, nullptr, count)), EINVAL);
}

CASE(LimitTest, QpCapacity, "Linux: rxe_qp_chk_cap",
     "A QP may ask for the limits of the device; more gives EINVAL.") {
  Needs(Ability::kRc);
  const Pd pd;
  const Cq cq(pd.device(), 1);
  const uint32_t max_wr = pd.device().Limits().max_qp_wr;
  const uint32_t max_sge = pd.device().Limits().max_sge;
  const auto error_for = [&](const ibv_qp_cap& capacity) {
    ibv_qp_init_attr attributes = {
        .send_cq = cq.get(), .recv_cq = cq.get(), .cap = capacity, .qp_type = IBV_QPT_RC};
    return CreationError(ibv_create_qp(pd.get(), &attributes));
  };

  EXPECT_EQ(error_for({1, 1, max_sge, max_sge}), 0);
  EXPECT_EQ(error_for({max_wr + 1, 1, 1, 1}), EINVAL);
  EXPECT_EQ(error_for({1, max_wr + 1, 1, 1}), EINVAL);
  EXPECT_EQ(error_for({1, 1, max_sge + 1, 1}), EINVAL);
  EXPECT_EQ(error_for({1, 1, 1, max_sge + 1}), EINVAL);
  EXPECT_EQ(error_for({1, 1, 1, 1, 1 << 20}), EINVAL);
}

CASE(LimitTest, AQpGetsAtLeastWhatItAskedFor, "ibv_create_qp(3)",
     "A QP gets at least the capacity that it asks for.") {
  const uint32_t sges = std::min(subject.capacity.max_send_sge, 3U);
  const uint32_t bytes = std::min(subject.capacity.max_inline_data, 30U);
  const uint32_t sends = std::min(subject.capacity.max_send_wr, 50U);
  const uint32_t receives = std::min(subject.capacity.max_recv_wr, 25U);

  const ibv_qp_cap granted =
      Endpoint({.capacity = {sends, receives, sges, sges, bytes}}).capacity();

  EXPECT_GE(granted.max_send_wr, sends);
  EXPECT_GE(granted.max_recv_wr, receives);
  EXPECT_GE(granted.max_send_sge, sges);
  EXPECT_GE(granted.max_recv_sge, sges);
  EXPECT_GE(granted.max_inline_data, bytes);
}

CASE(LimitTest, AQpMayAskForNothing, "Linux: rxe_qp_chk_cap", "A QP may ask for a capacity of 0.") {
  EXPECT_NO_THROW(Endpoint({.capacity = {}}));
}

CASE(LimitTest, AnUnknownSendOperationIsUnsupported, "ibv_wr_post(3)",
     "A QP is not created with an operation that its transport lacks.") {
  const Pd pd;
  const Cq cq(pd.device(), 1);

  EXPECT_EQ(CreationError(CreateQpWith(pd, cq, IBV_QP_EX_WITH_TSO)), EOPNOTSUPP);
}

}  // namespace
}  // namespace urxe::conform
