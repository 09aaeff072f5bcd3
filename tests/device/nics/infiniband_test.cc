// LIDs, SLs, GRHs and P_Keys, between the two ports of one device.
#include <endian.h>

#include <cstring>

#include "tests/device/faults/ctl.h"

namespace urxe::test {
namespace {

void OnInfiniBand(const std::function<void(const Pd&)>& body) {
  On("--isolate --set link_layer=infiniband --set phys_port_cnt=2 --set pkey_tbl_len=4 "
     "--set subnet_prefix=fec0:1::",
     body);
}

Options AtPort(const Pd& pd, uint8_t port, ibv_qp_type type = IBV_QPT_RC, uint16_t pkey_index = 0) {
  return {.type = type,
          .pd = pd,
          .gid_index = 0,
          .timeout = 10,
          .retry_count = 0,
          .port = port,
          .pkey_index = pkey_index};
}

ibv_wc_status StatusOfAWrite(Endpoint& endpoint) {
  endpoint.Post({.opcode = IBV_WR_RDMA_WRITE});
  return endpoint.NextCompletion().status;
}

// From port 1 to port 2, after `change` has had its way with the client's path.
ibv_wc_status StatusWith(const Pd& pd,
                         const std::function<void(ibv_ah_attr&, const Address&)>& change) {
  Endpoint client(AtPort(pd, 1));
  Endpoint server(AtPort(pd, 2));
  server.Connect(client.address());
  client.Modify(client.ToInit());
  Transition to_rtr = client.ToRtr(server.address());
  change(to_rtr.attributes.ah_attr, server.address());
  client.Modify(to_rtr);
  client.Modify(client.ToRts());
  return StatusOfAWrite(client);
}

TEST(InfiniBandTest, PortHasALidAndAGidOfItsSubnet) {
  OnInfiniBand([](const Pd& pd) {
    const ibv_port_attr port = pd.device().Port();
    EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_INFINIBAND);
    EXPECT_EQ(port.lid, 1);
    EXPECT_NE(port.sm_lid, 0);
    EXPECT_EQ(port.flags & IBV_QPF_GRH_REQUIRED, 0);
    const ibv_gid gid = pd.device().Gid(0);
    EXPECT_EQ(be64toh(gid.global.subnet_prefix), 0xfec0'0001'0000'0000);
    EXPECT_EQ(gid.global.interface_id, pd.device().Limits().node_guid);
    EXPECT_EQ(Text(pd.device().Gid(1)), "::");
  });
}

TEST(InfiniBandTest, TheLidRoutesAndAGidMustAgree) {
  OnInfiniBand([](const Pd& pd) {
    EXPECT_EQ(StatusWith(pd, [](ibv_ah_attr&, const Address&) {}), IBV_WC_SUCCESS);
    const auto with_grh = [](ibv_ah_attr& path, const Address& peer) {
      path.is_global = 1;
      path.grh.dgid = peer.gid;
    };
    EXPECT_EQ(StatusWith(pd, with_grh), IBV_WC_SUCCESS);
    // As code that was written for RoCE does.
    EXPECT_EQ(StatusWith(pd,
                         [&](ibv_ah_attr& path, const Address& peer) {
                           with_grh(path, peer);
                           path.dlid = 0;
                         }),
              IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusWith(pd,
                         [&](ibv_ah_attr& path, const Address& peer) {
                           with_grh(path, peer);
                           path.grh.dgid.raw[15] ^= 0x40;
                         }),
              IBV_WC_RETRY_EXC_ERR);
  });
}

TEST(InfiniBandTest, RoceDoesNotReachIt) {
  OnInfiniBand([](const Pd& pd) {
    Endpoint client({.pd = FullPd(), .timeout = 10, .retry_count = 0});
    Endpoint server(AtPort(pd, 1));
    const Region target = server.Register(8);
    server.Connect({.qpn = client.qp()->qp_num, .psn = client.address().psn, .lid = 2});
    client.Connect({GidOf("::ffff:127.0.0.1"), server.qp()->qp_num, server.address().psn});
    const Region source = client.RegisterFilled(8);
    client.Write(source, target);
    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
    EXPECT_TRUE(target.IsZero());
  });
}

TEST(InfiniBandTest, DatagramHasAGrhOnlyIfItWasSentWithOne) {
  OnInfiniBand([](const Pd& pd) {
    auto [client, server] = ConnectedPair(AtPort(pd, 1, IBV_QPT_UD), AtPort(pd, 2, IBV_QPT_UD));
    const Region source = client.RegisterFilled(8);
    const Region target = server.Register(kGrh + 8);
    const auto send = [&](Endpoint& from, Endpoint& to, ibv_ah* ah) {
      to.Receive(target);
      from.Post({.opcode = IBV_WR_SEND, .local = {source}, .to = {ah}});
      EXPECT_THAT(from.NextCompletion(), Succeeded());
      return to.NextCompletion();
    };
    ibv_ah_attr path = {.grh = {.dgid = server.address().gid},
                        .dlid = server.address().lid,
                        .sl = 5,
                        .port_num = 1};
    ibv_wc local = send(client, server, client.NewAh(path).get());
    EXPECT_THAT(local, Succeeded(IBV_WC_RECV, kGrh + 8));
    EXPECT_EQ(local.wc_flags & IBV_WC_GRH, 0);
    EXPECT_EQ(local.slid, 1);
    EXPECT_EQ(local.sl, 5);
    EXPECT_TRUE(target.Part(0, kGrh).IsZero());
    EXPECT_TRUE(SameBytes(target.Part(kGrh, 8), source));

    path.is_global = 1;
    ibv_wc global = send(client, server, client.NewAh(path).get());
    auto* grh = reinterpret_cast<ibv_grh*>(target.data);
    EXPECT_NE(global.wc_flags & IBV_WC_GRH, 0);
    EXPECT_EQ(Text(grh->sgid), Text(client.address().gid));
    const Owned<ibv_ah> back(CheckCreated(ibv_create_ah_from_wc(pd.get(), &global, grh, 2), "AH"));
    EXPECT_EQ(send(server, client, back.get()).slid, server.address().lid);
  });
}

TEST(InfiniBandTest, PkeysAreEnforced) {
  OnInfiniBand([](const Pd& pd) {
    const auto status_between = [&](uint16_t client, uint16_t server) {
      Pair pair =
          ConnectedPair(AtPort(pd, 1, IBV_QPT_RC, client), AtPort(pd, 2, IBV_QPT_RC, server));
      return StatusOfAWrite(pair.client);
    };
    EXPECT_EQ(status_between(1, 1), IBV_WC_RETRY_EXC_ERR);
    Ctl("pkey urxe0 1 0x8005");
    EXPECT_EQ(pd.device().NextEvent().event_type, IBV_EVENT_PKEY_CHANGE);
    Ctl("pkey urxe0 2 0x0005");
    EXPECT_EQ(ibv_get_pkey_index(pd.device().get(), 2, htobe16(0x8005)), 1);

    EXPECT_EQ(status_between(1, 1), IBV_WC_SUCCESS);
    EXPECT_EQ(status_between(2, 1), IBV_WC_SUCCESS);
    EXPECT_EQ(status_between(2, 2), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(status_between(0, 1), IBV_WC_RETRY_EXC_ERR);
    ibv_port_attr second = {};
    ASSERT_EQ(ibv_query_port(pd.device().get(), 2, &second), 0);
    EXPECT_GE(second.bad_pkey_cntr, 3);

    Endpoint beyond(AtPort(pd, 1, IBV_QPT_RC, 4));
    EXPECT_EQ(beyond.TryModify(beyond.ToInit()), EINVAL);
  });
}

TEST(InfiniBandTest, ChangedLidIsAnnouncedAndTheOldOneLeadsNowhere) {
  OnInfiniBand([](const Pd& pd) {
    Pair old = ConnectedPair(AtPort(pd, 1), AtPort(pd, 2));
    const uint16_t before = old.server.address().lid;
    Ctl("lid urxe0:2 77");
    const ibv_async_event event = pd.device().NextEvent();
    EXPECT_EQ(event.event_type, IBV_EVENT_LID_CHANGE);
    EXPECT_EQ(event.element.port_num, 2);
    EXPECT_EQ(ReadFile("/sys/class/infiniband/urxe0/ports/2/lid"), "0x4d\n");

    EXPECT_EQ(StatusOfAWrite(old.client), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusWith(pd, [&](ibv_ah_attr& path, const Address&) { path.dlid = before; }),
              IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusWith(pd, [](ibv_ah_attr& path, const Address&) { path.dlid = 77; }),
              IBV_WC_SUCCESS);
  });
}

TEST(InfiniBandTest, TheConnectionManagerWorksByIpAddress) {
  OnInfiniBand([](const Pd&) {
    const Id listener = Listener(SocketAddress("127.0.1.1", 0));
    auto [client, server] = Complete(Connecting(listener.local()), listener);
    EXPECT_EQ(client->port_num, 2);
    EXPECT_EQ(be16toh(client->route.path_rec->dlid), 257);
    EXPECT_EQ(client.QueryQp().ah_attr.is_global, 0);
    EXPECT_TRUE(CarriesData(client, server));
  });
}

TEST(InfiniBandTest, TheConnectionManagerIsInThePartitionOfTheFirstPkey) {
  OnInfiniBand([](const Pd&) {
    const Id listener = Listener(SocketAddress("127.0.1.1", 0));
    const SocketAddress source("127.0.0.1", 0);
    Ctl("pkey urxe0:2 0 0x8001");
    Id outsider;
    ASSERT_EQ(outsider.TryResolveAddress(listener.local(), source), 0);
    EXPECT_THAT(outsider.Next(), Is(RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT));

    Ctl("pkey urxe0:1 0 0x8001");
    auto [client, server] = Complete(Connecting(listener.local()), listener);
    EXPECT_EQ(be16toh(client->route.path_rec->pkey), 0x8001);
    EXPECT_TRUE(CarriesData(client, server));
  });
}

}  // namespace
}  // namespace urxe::test
