#include "emulator/kernel/nldev/netlink_reply.h"

#include <new>
#include <string>

namespace urxe::kernel {
namespace {

// libnl fails here only for want of room.
void Require(bool had_room) {
  if (!had_room) throw std::bad_alloc();
}

}  // namespace

NetlinkReply::NetlinkReply(const nlmsghdr& request, uint32_t port_id, Datagrams& out)
    : request_(request), port_id_(port_id), out_(out) {}

void NetlinkReply::PutText(int type, std::string_view text) {
  Put(type, std::string(text).c_str(), text.size() + 1);
}

void NetlinkReply::Put(int type, const void* value, size_t size) {
  Require(nla_put(message_.get(), type, static_cast<int>(size), value) == 0);
}

// Not nla_nest_start: that sets NLA_F_NESTED, which most of nldev's nests lack, and nla_nest_end
// drops a nest that is empty.
void NetlinkReply::Open(int type) {
  nlattr* nest = nla_reserve(message_.get(), type, 0);
  Require(nest != nullptr);
  open_.push_back(nest);
}

void NetlinkReply::Close() {
  const auto* end = static_cast<const char*>(nlmsg_tail(nlmsg_hdr(message_.get())));
  open_.back()->nla_len = end - reinterpret_cast<const char*>(open_.back());
  open_.pop_back();
}

void NetlinkReply::Done(int error) {
  Begin(NLMSG_DONE);
  const int status = -error;
  Append(&status, sizeof(status));
}

void NetlinkReply::Acknowledge(int error, bool capped) {
  capped = capped || error == 0;
  Start(NLMSG_ERROR, capped ? NLM_F_CAPPED : 0, kLargestMessage + request_.nlmsg_len);
  const int status = -error;
  Append(&status, sizeof(status));
  Append(&request_, capped ? sizeof(request_) : request_.nlmsg_len);
}

void NetlinkReply::End() {
  if (!message_) return;
  while (!open_.empty()) Close();
  const auto* bytes = reinterpret_cast<const std::byte*>(nlmsg_hdr(message_.get()));
  out_.emplace_back(bytes, bytes + Size());
  message_.reset();
}

void NetlinkReply::Start(uint16_t type, uint16_t flags, size_t room) {
  End();
  message_.reset(nlmsg_alloc_size(room));
  Require(message_ &&
          nlmsg_put(message_.get(), port_id_, request_.nlmsg_seq, type, 0, flags) != nullptr);
}

void NetlinkReply::Append(const void* bytes, size_t size) {
  Require(nlmsg_append(message_.get(), const_cast<void*>(bytes), size, NLMSG_ALIGNTO) == 0);
}

}  // namespace urxe::kernel
