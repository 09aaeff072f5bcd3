// Copies lines from one host to another over two NICs, and goes on when the first fails.
//
//   failover receive ADDRESS1 ADDRESS2 >lines     its own two addresses
//   failover send ADDRESS1 ADDRESS2 <lines        the receiver's
//
// A SEND that fails may still have arrived, if only its ACK was lost. So the sender repeats all
// that has not completed, and the receiver knows a repeat by its number.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

namespace {

constexpr uint32_t kDepth = 32;

struct Message {
  uint64_t number;
  std::array<char, 248> line;  // Empty in the last.
};

struct Rail {
  rdma_cm_id* id;
  ibv_mr* mr;
  std::array<Message, kDepth> messages;
};

std::array<Rail, 2> rails;

void Must(bool done, const char* what) {
  if (done) return;
  std::perror(what);
  std::exit(EXIT_FAILURE);
}

// The connection manager finds the NIC by the address.
rdma_cm_id* Endpoint(const char* address, int flags) {
  rdma_addrinfo hints{.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  rdma_addrinfo* found = nullptr;
  Must(rdma_getaddrinfo(address, "7471", &hints, &found) == 0, address);
  ibv_qp_init_attr queues{.cap = {kDepth, kDepth, 1, 1}, .sq_sig_all = 1};
  rdma_cm_id* id = nullptr;
  Must(rdma_create_ep(&id, found, nullptr, &queues) == 0, address);
  rdma_freeaddrinfo(found);
  return id;
}

// Each NIC needs a registration of its own.
void Register(Rail& rail) {
  rail.mr = rdma_reg_msgs(rail.id, rail.messages.data(), sizeof(rail.messages));
  Must(rail.mr != nullptr, "rdma_reg_msgs");
}

void Connect(Rail& rail, const char* address) {
  rail.id = Endpoint(address, 0);
  Register(rail);
  uint8_t timeout = 14;  // 67 ms for each try.
  Must(rdma_set_option(rail.id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) == 0,
       "rdma_set_option");
  rdma_conn_param retries{.retry_count = 3, .rnr_retry_count = 7};
  Must(rdma_connect(rail.id, &retries) == 0, "rdma_connect");
}

void Send(char** addresses) {
  for (size_t i = 0; i < rails.size(); ++i) Connect(rails[i], addresses[i]);
  Rail* rail = rails.data();
  uint64_t read = 0;
  uint64_t posted = 0;
  bool ended = false;
  for (uint64_t completed = 0; !ended || completed < read;) {
    for (; !ended && read < completed + kDepth; ++read) {
      Message& message = rail->messages[read % kDepth] = {read};
      ended = std::fgets(message.line.data(), sizeof(message.line), stdin) == nullptr;
    }
    for (; posted < read; ++posted) {
      Message* message = &rail->messages[posted % kDepth];
      Must(rdma_post_send(rail->id, nullptr, message, sizeof(Message), rail->mr, 0) == 0, "send");
    }
    ibv_wc completion{};
    Must(rdma_get_send_comp(rail->id, &completion) == 1, "rdma_get_send_comp");
    if (completion.status == IBV_WC_SUCCESS) {
      ++completed;
      continue;
    }
    std::fprintf(stderr, "%s failed at line %lu: %s\n",
                 ibv_get_device_name(rail->id->verbs->device), completed + 1,
                 ibv_wc_status_str(completion.status));
    if (rail == &rails.back()) std::exit(EXIT_FAILURE);
    rails.back().messages = rail->messages;
    rail = &rails.back();
    posted = completed;
  }
}

void Offer(Rail& rail, Message& message) {
  Must(rdma_post_recv(rail.id, &message, &message, sizeof(message), rail.mr) == 0, "receive");
}

void Accept(Rail& rail, rdma_cm_id* listener) {
  Must(rdma_get_request(listener, &rail.id) == 0, "rdma_get_request");
  Register(rail);
  for (Message& message : rail.messages) Offer(rail, message);
  rdma_conn_param retries{.rnr_retry_count = 7};
  Must(rdma_accept(rail.id, &retries) == 0, "rdma_accept");
  // By default, a sender that finds no receive waits for 655 ms.
  ibv_qp_attr wait{.min_rnr_timer = 12};
  Must(ibv_modify_qp(rail.id->qp, &wait, IBV_QP_MIN_RNR_TIMER) == 0, "ibv_modify_qp");
}

Message* Poll(const Rail& rail) {
  ibv_wc completion{};
  if (ibv_poll_cq(rail.id->recv_cq, 1, &completion) != 1 || completion.status != IBV_WC_SUCCESS)
    return nullptr;
  return reinterpret_cast<Message*>(completion.wr_id);
}

void Receive(char** addresses) {
  const std::array listeners{Endpoint(addresses[0], RAI_PASSIVE),
                             Endpoint(addresses[1], RAI_PASSIVE)};
  for (rdma_cm_id* listener : listeners) Must(rdma_listen(listener, 1) == 0, "rdma_listen");
  std::fputs("listening\n", stderr);
  for (size_t i = 0; i < rails.size(); ++i) Accept(rails[i], listeners[i]);

  uint64_t expected = 0;
  bool ended = false;
  const auto take = [&](Rail& rail, Message& message) {
    if (message.number == expected) {
      ++expected;
      ended = message.line.front() == '\0';
      std::fputs(message.line.data(), stdout);
    }
    Offer(rail, message);
  };
  while (!ended) {
    // Whatever came by the first NIC came earlier.
    Message* later = Poll(rails.back());
    while (Message* earlier = Poll(rails.front())) take(rails.front(), *earlier);
    if (later != nullptr) take(rails.back(), *later);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view role = argc == 4 ? argv[1] : "";
  if (role != "send" && role != "receive") {
    std::fputs("usage: failover send|receive ADDRESS1 ADDRESS2\n", stderr);
    return EXIT_FAILURE;
  }
  (role == "send" ? Send : Receive)(argv + 2);
}
