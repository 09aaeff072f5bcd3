// One side of a librpma connection that uses every operation, and checks its data.
//
//   every_operation server | client
#include <arpa/inet.h>
#include <fcntl.h>
#include <librpma.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string_view>

#include "tests/ecosystem/rpma/require.h"

namespace urxe::test {
namespace {

constexpr const char* kAddress = "127.0.0.1";
constexpr const char* kPort = "7204";
constexpr uint32_t kImmediate = 0x87654321;
constexpr uint64_t kWord = 0xfedcba9876543210;
constexpr int kSignal = RPMA_F_COMPLETION_ALWAYS;
constexpr std::string_view kGreeting = "all of the 56 bytes of private data that a request holds";

// Each operation has a slot of its own, at the same offset on both sides, and a pattern of its own.
enum Slot { kSentWithImm, kWrittenWithImm, kRead, kVisible, kPersistent, kSent, kReply, kAtomic };
constexpr size_t kSlotSize = 10'000;  // Several packets, the last one short.
constexpr size_t At(Slot slot) { return slot * kSlotSize; }
constexpr size_t kSize = At(kAtomic) + sizeof(kWord);

uint8_t Pattern(size_t offset) { return offset % 251 + 1; }

void Fill(uint8_t* memory, Slot slot) {
  for (size_t i = At(slot); i < At(slot) + kSlotSize; ++i) memory[i] = Pattern(i);
}

bool IsFilled(const uint8_t* memory, Slot slot) {
  for (size_t i = At(slot); i < At(slot) + kSlotSize; ++i) {
    if (memory[i] != Pattern(i)) return false;
  }
  return true;
}

// The server's private data.
struct Offer {
  uint8_t region_size;
  uint8_t config_size;
  std::array<char, 64> region;
  std::array<char, 16> config;
};

// What both sides have.
struct Side {
  Side(rpma_util_ibv_context_type type, uint8_t* memory, int usage) {
    ibv_context* context = nullptr;
    Require(rpma_utils_get_ibv_context(kAddress, type, &context) == 0);
    Require(rpma_peer_new(context, &peer) == 0);
    usage |= RPMA_MR_USAGE_SEND | RPMA_MR_USAGE_RECV;
    Require(rpma_mr_reg(peer, memory, kSize, usage, &region) == 0);
  }
  Side(const Side&) = delete;
  ~Side() {
    Require(rpma_conn_delete(&connection) == 0);
    Require(rpma_mr_dereg(&region) == 0);
    Require(rpma_peer_delete(&peer) == 0);
  }

  void AwaitEvent(rpma_conn_event expected) const {
    rpma_conn_event event = RPMA_CONN_UNDEFINED;
    Require(rpma_conn_next_event(connection, &event) == 0 && event == expected);
  }

  ibv_wc AwaitCompletion() const {
    rpma_cq* cq = nullptr;
    Require(rpma_conn_get_cq(connection, &cq) == 0);
    ibv_wc completion;
    int result = 0;
    while ((result = rpma_cq_get_wc(cq, 1, &completion, nullptr)) == RPMA_E_NO_COMPLETION)
      Require(rpma_cq_wait(cq) == 0);
    Require(result == 0 && completion.status == IBV_WC_SUCCESS);
    return completion;
  }

  bool Received(ibv_wc_opcode opcode, bool with_immediate) const {
    const ibv_wc completion = AwaitCompletion();
    return completion.opcode == opcode && completion.byte_len == kSlotSize &&
           ((completion.wc_flags & IBV_WC_WITH_IMM) != 0) == with_immediate &&
           (!with_immediate || ntohl(completion.imm_data) == kImmediate);
  }

  rpma_peer* peer = nullptr;
  rpma_mr_local* region = nullptr;
  rpma_conn* connection = nullptr;
};

Offer MakeOffer(const rpma_mr_local* region) {
  Offer offer{};
  size_t size = 0;
  Require(rpma_mr_get_descriptor_size(region, &size) == 0 && size <= offer.region.size());
  Require(rpma_mr_get_descriptor(region, offer.region.data()) == 0);
  offer.region_size = size;

  rpma_peer_cfg* config = nullptr;
  Require(rpma_peer_cfg_new(&config) == 0);
  Require(rpma_peer_cfg_set_direct_write_to_pmem(config, true) == 0);
  Require(rpma_peer_cfg_get_descriptor_size(config, &size) == 0 && size <= offer.config.size());
  Require(rpma_peer_cfg_get_descriptor(config, offer.config.data()) == 0);
  offer.config_size = size;
  Require(rpma_peer_cfg_delete(&config) == 0);
  return offer;
}

rpma_mr_remote* TakeOffer(rpma_conn* connection) {
  rpma_conn_private_data data{};
  Require(rpma_conn_get_private_data(connection, &data) == 0 && data.len >= sizeof(Offer));
  const Offer& offer = *static_cast<const Offer*>(data.ptr);

  rpma_peer_cfg* config = nullptr;
  Require(rpma_peer_cfg_from_descriptor(offer.config.data(), offer.config_size, &config) == 0);
  Require(rpma_conn_apply_remote_peer_cfg(connection, config) == 0);
  Require(rpma_peer_cfg_delete(&config) == 0);

  rpma_mr_remote* region = nullptr;
  Require(rpma_mr_remote_from_descriptor(offer.region.data(), offer.region_size, &region) == 0);
  return region;
}

void Accept(Side& side, rpma_ep* listener) {
  rpma_conn_req* request = nullptr;
  Require(rpma_ep_next_conn_req(listener, nullptr, &request) == 0);
  rpma_conn_private_data data{};
  Require(rpma_conn_req_get_private_data(request, &data) == 0);
  Require(std::string_view(static_cast<const char*>(data.ptr), data.len) == kGreeting);

  // The client sends as soon as it is connected. A write with immediate fills no buffer.
  Require(rpma_conn_req_recv(request, side.region, At(kSentWithImm), kSlotSize, nullptr) == 0);
  Require(rpma_conn_req_recv(request, side.region, 0, 0, nullptr) == 0);
  Require(rpma_conn_req_recv(request, side.region, At(kSent), kSlotSize, nullptr) == 0);
  Offer offer = MakeOffer(side.region);
  data = {&offer, sizeof(offer)};
  Require(rpma_conn_req_connect(&request, &data, &side.connection) == 0);
  side.AwaitEvent(RPMA_CONN_ESTABLISHED);
}

void Serve() {
  const int file = open("pool", O_RDWR | O_CREAT | O_EXCL, 0600);
  Require(file >= 0 && ftruncate(file, kSize) == 0);
  auto* memory =
      static_cast<uint8_t*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  Require(memory != MAP_FAILED);
  Fill(memory, kRead);
  Fill(memory, kReply);

  Side side(RPMA_UTIL_IBV_CONTEXT_LOCAL, memory,
            RPMA_MR_USAGE_READ_SRC | RPMA_MR_USAGE_WRITE_DST | RPMA_MR_USAGE_FLUSH_TYPE_VISIBILITY |
                RPMA_MR_USAGE_FLUSH_TYPE_PERSISTENT);
  rpma_ep* listener = nullptr;
  Require(rpma_ep_listen(side.peer, kAddress, kPort, &listener) == 0);
  std::fputs("listening\n", stderr);
  Accept(side, listener);
  Require(rpma_ep_shutdown(&listener) == 0);

  Require(side.Received(IBV_WC_RECV, true) && IsFilled(memory, kSentWithImm));
  Require(side.Received(IBV_WC_RECV_RDMA_WITH_IMM, true) && IsFilled(memory, kWrittenWithImm));

  // The word comes after the flushes, and never in part.
  const auto* word = reinterpret_cast<const volatile uint64_t*>(memory + At(kAtomic));
  uint64_t seen = 0;
  while (seen == 0) seen = *word;
  Require(seen == kWord && IsFilled(memory, kVisible));
  std::array<uint8_t, kSize> stored;
  Require(pread(file, stored.data(), kSize, 0) == kSize && IsFilled(stored.data(), kPersistent));

  Require(side.Received(IBV_WC_RECV, false) && IsFilled(memory, kSent));
  Require(rpma_send(side.connection, side.region, At(kReply), kSlotSize, kSignal, nullptr) == 0);
  Require(side.AwaitCompletion().opcode == IBV_WC_SEND);
  Require(rpma_conn_disconnect(side.connection) == 0);
  side.AwaitEvent(RPMA_CONN_CLOSED);
}

void Connect(Side& side) {
  rpma_conn_req* request = nullptr;
  Require(rpma_conn_req_new(side.peer, kAddress, kPort, nullptr, &request) == 0);
  Require(rpma_conn_req_recv(request, side.region, At(kReply), kSlotSize, nullptr) == 0);
  const rpma_conn_private_data data{const_cast<char*>(kGreeting.data()), kGreeting.size()};
  Require(rpma_conn_req_connect(&request, &data, &side.connection) == 0);
  side.AwaitEvent(RPMA_CONN_ESTABLISHED);
}

void Visit() {
  // What is to arrive stays uninitialised, for memcheck to judge.
  const auto owner = std::make_unique_for_overwrite<std::array<uint8_t, kSize>>();
  uint8_t* memory = owner->data();
  for (const Slot slot : {kSentWithImm, kWrittenWithImm, kVisible, kPersistent, kSent})
    Fill(memory, slot);
  Side side(RPMA_UTIL_IBV_CONTEXT_REMOTE, memory, RPMA_MR_USAGE_READ_DST | RPMA_MR_USAGE_WRITE_SRC);
  Connect(side);
  rpma_conn* connection = side.connection;
  const rpma_mr_local* local = side.region;
  rpma_mr_remote* remote = TakeOffer(connection);
  // The request's context comes back, whichever opcode librpma chose for it.
  const auto completes = [&](int posted) {
    return posted == 0 && side.AwaitCompletion().wr_id == reinterpret_cast<uintptr_t>(&side);
  };

  Require(completes(rpma_send_with_imm(connection, local, At(kSentWithImm), kSlotSize, kSignal,
                                       kImmediate, &side)));
  Require(
      completes(rpma_write_with_imm(connection, remote, At(kWrittenWithImm), local,
                                    At(kWrittenWithImm), kSlotSize, kSignal, kImmediate, &side)));
  Require(completes(
      rpma_read(connection, side.region, At(kRead), remote, At(kRead), kSlotSize, kSignal, &side)));
  Require(IsFilled(memory, kRead));

  for (const Slot slot : {kVisible, kPersistent}) {
    Require(rpma_write(connection, remote, At(slot), local, At(slot), kSlotSize,
                       RPMA_F_COMPLETION_ON_ERROR, nullptr) == 0);
    const auto type = slot == kVisible ? RPMA_FLUSH_TYPE_VISIBILITY : RPMA_FLUSH_TYPE_PERSISTENT;
    Require(completes(rpma_flush(connection, remote, At(slot), kSlotSize, type, kSignal, &side)));
  }
  Require(completes(rpma_atomic_write(connection, remote, At(kAtomic),
                                      reinterpret_cast<const char*>(&kWord), kSignal, &side)));

  Require(completes(rpma_send(connection, local, At(kSent), kSlotSize, kSignal, &side)));
  Require(side.Received(IBV_WC_RECV, false) && IsFilled(memory, kReply));
  Require(rpma_mr_remote_delete(&remote) == 0);
  side.AwaitEvent(RPMA_CONN_CLOSED);
  Require(rpma_conn_disconnect(connection) == 0);
}

}  // namespace
}  // namespace urxe::test

int main(int argc, char** argv) {
  urxe::test::Require(argc == 2);
  if (std::string_view(argv[1]) == "server") {
    urxe::test::Serve();
  } else {
    urxe::test::Visit();
  }
}
