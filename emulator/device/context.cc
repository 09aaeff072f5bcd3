#include "emulator/device/context.h"

#include <cerrno>
#include <utility>

namespace urxe::device {
namespace {

Result<> CheckCq(const ib_uverbs_ex_create_cq& request, const kabi::CreateCqCommand& extension,
                 const Profile& profile) {
  if (extension.extended != 0 && !profile.extended_cq)
    return Refuse(EOPNOTSUPP, "the device lacks extended CQs");
  if (const uint64_t missing = extension.wc_fields & ~kabi::kWcStandardFields) {
    return Refuse(EOPNOTSUPP, "the device lacks wc_flags {:#x}", missing);
  }
  if (const uint32_t missing = extension.init_mask & ~kabi::kCqInitFlags) {
    return Refuse(EOPNOTSUPP, "the device lacks what comp_mask {:#x} asks for", missing);
  }
  if (request.flags != 0)
    return Refuse(EOPNOTSUPP, "the device lacks the CQ flags {:#x}", request.flags);
  if (request.comp_vector >= profile.num_comp_vectors) {
    return Refuse(EINVAL, "comp_vector {} is not below num_comp_vectors {}", request.comp_vector,
                  profile.num_comp_vectors);
  }
  if (request.cqe == 0 || request.cqe > profile.max_cqe) {
    return Refuse(EINVAL, "cqe {} is not between 1 and max_cqe {}",
                  static_cast<int32_t>(request.cqe), profile.max_cqe);
  }
  return {};
}

}  // namespace

Context::Context(Owner owner) : owner_(std::move(owner)) {
  const ProcessLock::Held held(owner_.process.Lock());
  owner_.process.ContextOpened();
}

Context::~Context() {
  std::unique_ptr<Engine> engine;
  const ProcessLock::Held held(owner_.process.Lock());
  objects_.Clear();
  engine = owner_.process.ContextClosed();
}

Result<uint32_t> Context::AllocateDomain() {
  auto share = owner_.device.domains.Take();
  if (!share) return Pass(share);
  return objects_.Add(std::make_shared<ProtectionDomain>(std::move(*share)));
}

Result<Created<MemoryRegion>> Context::Register(uint32_t domain_handle, memory::Region region) {
  auto domain = objects_.Get<ProtectionDomain>(domain_handle);
  if (!domain) return Pass(domain);
  auto share = owner_.device.regions.Take();
  if (!share) return Pass(share);
  region.domain = (*domain)->Identity();
  return Keep(std::make_shared<MemoryRegion>(std::move(*share), std::move(*domain),
                                             owner_.device.keys, region));
}

Result<Created<CompletionQueue>> Context::CreateCq(const ib_uverbs_ex_create_cq& request,
                                                   const kabi::CreateCqCommand& extension,
                                                   std::shared_ptr<EventQueue> channel,
                                                   std::optional<int> ring_file) {
  if (auto allowed = CheckCq(request, extension, owner_.device.Abilities()); !allowed)
    return Pass(allowed);
  auto share = owner_.device.completion_queues.Take();
  if (!share) return Pass(share);
  auto memory =
      RingMemory::Create(transport::Ring::Shape::For(request.cqe, sizeof(ib_uverbs_wc)), ring_file);
  if (!memory) return Pass(memory);
  return Keep(std::make_shared<CompletionQueue>(owner_, std::move(*share), std::move(*memory),
                                                std::move(channel), request.user_handle));
}

Result<Created<QueuePair>> Context::CreateQp(const ib_uverbs_ex_create_qp& request,
                                             const kabi::CreateQpCommand& extension,
                                             std::optional<int> ring_file) {
  auto capacities = CheckCreation(request, extension, owner_.device.Abilities());
  if (!capacities) return Pass(capacities);
  auto domain = objects_.Get<ProtectionDomain>(request.pd_handle);
  auto send_cq = objects_.Get<CompletionQueue>(request.send_cq_handle);
  auto receive_cq = objects_.Get<CompletionQueue>(request.recv_cq_handle);
  if (!domain || !send_cq || !receive_cq)
    return Refuse(EINVAL, "a QP needs a PD, a send CQ and a receive CQ of its own context");
  auto share = owner_.device.queue_pairs.Take();
  if (!share) return Pass(share);

  auto send_memory = RingMemory::Create(
      transport::SendQueue::ShapeFor(capacities->max_send_wr, capacities->max_send_sge,
                                     capacities->max_inline_data),
      ring_file);
  if (!send_memory) return Pass(send_memory);
  auto receive_memory = RingMemory::Create(
      transport::ReceiveQueue::ShapeFor(capacities->max_recv_wr, capacities->max_recv_sge),
      ring_file);
  if (!receive_memory) return Pass(receive_memory);
  auto engine = owner_.process.StartEngine(owner_.device);
  if (!engine) return Pass(engine);

  auto qp = std::make_shared<QueuePair>(
      owner_,
      QueuePair::Parts{std::move(*share), std::move(*domain), std::move(*send_cq),
                       std::move(*receive_cq), std::move(*send_memory), std::move(*receive_memory),
                       *capacities, request.sq_sig_all != 0, request.user_handle});
  if (auto attached = qp->Attach(**engine); !attached) return Pass(attached);
  return Keep(std::move(qp));
}

}  // namespace urxe::device
