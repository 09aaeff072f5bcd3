#include "tests/fuzz/nldev_requests.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "tests/fuzz/host.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz {
namespace {

void Put(Input& input, Data& message, uint16_t type, Data value) {
  if (input.Rarely()) value.resize(input.Below(12));
  Append(message, BytesOf(nlattr{static_cast<uint16_t>(NLA_HDRLEN + value.size()), type}));
  Append(message, value);
  message.resize(NLA_ALIGN(message.size()));
}

void PutAny(Input& input, Data& message) {
  const uint16_t type = input.Near(input.Pick<uint16_t>(
      {RDMA_NLDEV_ATTR_PORT_INDEX, RDMA_NLDEV_ATTR_RES_LQPN, RDMA_NLDEV_ATTR_RES_PDN,
       RDMA_NLDEV_ATTR_RES_CQN, RDMA_NLDEV_ATTR_RES_MRN, RDMA_NLDEV_ATTR_RES_CM_IDN,
       RDMA_NLDEV_ATTR_RES_CTXN, RDMA_NLDEV_ATTR_RES_SRQN, RDMA_NLDEV_ATTR_STAT_RES,
       RDMA_NLDEV_ATTR_STAT_MODE, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, RDMA_NLDEV_ATTR_CHARDEV_TYPE}));
  if (type == RDMA_NLDEV_ATTR_CHARDEV_TYPE) {
    Put(input, message, type, input.Either() ? BytesOf("rdma_cm") : BytesOf("uverbs"));
  } else if (type == RDMA_NLDEV_ATTR_STAT_RES) {
    Put(input, message, type,
        BytesOf(input.Pick({RDMA_NLDEV_ATTR_RES_QP, RDMA_NLDEV_ATTR_RES_MR})));
  } else {
    Put(input, message, type, BytesOf(input.Near(1 ^ input.Below(16))));
  }
}

}  // namespace

int OpenNetlink() {
  const long fd = Emulator().netlink.open(SOCK_RAW | SOCK_NONBLOCK);
  Require(fd >= 0, "netlink does not open");
  return static_cast<int>(fd);
}

Data PickNldevRequest(Input& input) {
  Data attributes;
  if (!input.Rarely()) Put(input, attributes, RDMA_NLDEV_ATTR_DEV_INDEX, BytesOf(input.Near(0U)));
  while (input.Either()) PutAny(input, attributes);
  Data message = BytesOf(nlmsghdr{
      static_cast<uint32_t>(sizeof(nlmsghdr) + attributes.size()),
      static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, input.Below(RDMA_NLDEV_NUM_OPS + 1))),
      static_cast<uint16_t>(NLM_F_REQUEST | input.Pick({+NLM_F_DUMP, 0, NLM_F_ACK}))});
  Append(message, attributes);
  input.Spoil(message);
  return message;
}

void CheckAnswers(int fd) {
  static Data answer(1 << 16);
  for (long size = 0; (size = Emulator().read(fd, answer.data(), answer.size())) > 0;) {
    auto* message = reinterpret_cast<nlmsghdr*>(answer.data());
    for (; NLMSG_OK(message, size); message = NLMSG_NEXT(message, size))
      Count(message->nlmsg_type < NLMSG_MIN_TYPE ? "netlink errors and ends" : "netlink answers");
    Require(size <= 0, "an answer is malformed");
  }
}

}  // namespace urxe::fuzz
