#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include <netlink/attr.h>
#include <netlink/msg.h>

namespace urxe::kernel {

using Datagrams = std::deque<std::vector<std::byte>>;

// What one request is answered with. Each message is a datagram of its own.
class NetlinkReply {
 public:
  // Readers come with buffers of a page.
  static constexpr size_t kLargestMessage = 4096;

  NetlinkReply(const nlmsghdr& request, uint32_t port_id, Datagrams& out);

  bool IsDump() const { return (request_.nlmsg_flags & NLM_F_DUMP) != 0; }

  // Ends the message so far, and starts one of the request's type.
  void Begin() { Begin(request_.nlmsg_type); }
  void Begin(uint16_t type) { Start(type, IsDump() ? NLM_F_MULTI : 0); }
  size_t Size() const { return nlmsg_hdr(message_.get())->nlmsg_len; }

  void Put8(int type, uint8_t value) { Put(type, &value, sizeof(value)); }
  void Put32(int type, uint32_t value) { Put(type, &value, sizeof(value)); }
  void Put64(int type, uint64_t value) { Put(type, &value, sizeof(value)); }
  void PutText(int type, std::string_view text);
  void Put(int type, const void* value, size_t size);

  // What is put until Close, or until the message ends, is nested in an attribute.
  void Open(int type);
  void Close();

  // The last message of a dump. `error` is an errno or 0, here and below.
  void Done(int error);
  // An error quotes the whole request, unless the socket has asked for less.
  void Acknowledge(int error, bool capped);
  // Hands over the message so far.
  void End();

 private:
  void Start(uint16_t type, uint16_t flags, size_t room = kLargestMessage);
  void Append(const void* bytes, size_t size);

  const nlmsghdr& request_;
  uint32_t port_id_;
  Datagrams& out_;
  std::unique_ptr<nl_msg, void (*)(nl_msg*)> message_{nullptr, nlmsg_free};
  std::vector<nlattr*> open_;
};

}  // namespace urxe::kernel
