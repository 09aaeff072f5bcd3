#include "provider/builder.h"

#include <algorithm>
#include <cerrno>
#include <new>

#include "provider/context.h"

namespace urxe::provider {

template <typename Change>
void Builder::Stage(Change change) {
  if (error_ != 0) return;
  try {
    change();
  } catch (const std::bad_alloc&) {
    error_ = ENOMEM;
  }
}

void Builder::Start() {
  mutex_.lock();
  error_ = 0;
  requests_.clear();
  sges_.clear();
  inline_data_.clear();
}

void Builder::Add(const kabi::SendRequest& request) {
  // Here the setter decides what is inline, and the flag does not.
  Stage([&] { requests_.emplace_back(request).flags &= ~kabi::kSendInline; });
}

kabi::SendRequest* Builder::Latest() {
  if (!requests_.empty()) return &requests_.back();
  error_ = EINVAL;
  return nullptr;
}

void Builder::SetDatagram(uint32_t address_handle, uint32_t qpn, uint32_t qkey) {
  if (kabi::SendRequest* request = Latest()) {
    request->address_handle = address_handle;
    request->remote_qpn = qpn;
    request->remote_qkey = qkey;
  }
}

void Builder::SetXrcSrq(uint32_t number) {
  if (kabi::SendRequest* request = Latest()) request->xrc_srq = number;
}

kabi::SendRequest* Builder::ClearLatest() {
  if (Latest() == nullptr) return nullptr;
  kabi::SendRequest& latest = requests_.back();
  if (latest.opcode == kabi::WrOpcode::kAtomicWrite || latest.opcode == kabi::WrOpcode::kFlush)
    return nullptr;
  sges_.resize(sges_.size() - latest.num_sge);
  latest.num_sge = 0;
  latest.flags &= ~kabi::kSendInline;
  return &latest;
}

void Builder::SetSges(std::span<const ibv_sge> sges) {
  Stage([&] {
    kabi::SendRequest* request = ClearLatest();
    if (request == nullptr) return;
    // One too many is enough for the emulator to refuse.
    request->num_sge = std::min<size_t>(sges.size(), capacities_.max_send_sge + 1);
    for (const ibv_sge& sge : sges.first(request->num_sge))
      sges_.push_back({sge.addr, sge.length, sge.lkey});
  });
}

void Builder::SetInline(std::span<const ibv_data_buf> buffers) {
  Stage([&] {
    if (kabi::SendRequest* request = ClearLatest())
      AppendInline(*request, buffers, capacities_.max_inline_data);
  });
}

void Builder::AddAtomicWrite(const kabi::SendRequest& request, const void* eight_bytes) {
  Add(request);
  const ibv_data_buf word{const_cast<void*>(eight_bytes), sizeof(uint64_t)};
  Stage([&] { AppendInline(requests_.back(), {&word, 1}, word.length); });
}

void Builder::AppendInline(kabi::SendRequest& request, std::span<const ibv_data_buf> buffers,
                           size_t limit) {
  const size_t offset = inline_data_.size();
  uint64_t length = 0;
  for (const ibv_data_buf& buffer : buffers) {
    length += std::min<uint64_t>(buffer.length, UINT32_MAX);
    // What is too long is refused by its length alone.
    const auto* bytes = static_cast<const std::byte*>(buffer.addr);
    if (length <= limit) inline_data_.insert(inline_data_.end(), bytes, bytes + buffer.length);
  }
  sges_.push_back({offset, static_cast<uint32_t>(std::min<uint64_t>(length, UINT32_MAX))});
  request.num_sge = 1;
  request.flags |= kabi::kSendInline;
}

int Builder::Complete(kabi::QpCookie* qp) {
  const std::lock_guard started(mutex_, std::adopt_lock);
  if (error_ != 0 || requests_.empty()) return error_;
  // Only now have the vectors stopped moving.
  rxe_sge* sges = sges_.data();
  for (kabi::SendRequest& request : requests_) {
    if ((request.flags & kabi::kSendInline) != 0)
      sges->addr += reinterpret_cast<uintptr_t>(inline_data_.data());
    request.sges = sges;
    sges += request.num_sge;
  }
  return DataPath()
      .post_send(qp, requests_.data(), requests_.size(), kabi::PostApi::kBuilder,
                 kabi::ListPart::kFirst)
      .error;
}

}  // namespace urxe::provider
