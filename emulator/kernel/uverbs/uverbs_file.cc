#include "emulator/kernel/uverbs/uverbs_file.h"

#include <sys/ioctl.h>

#include <vector>

#include "emulator/kernel/uverbs/ioctl.h"
#include "emulator/kernel/uverbs/write.h"

namespace urxe::kernel {
namespace {

// The most that a header's counts can describe.
constexpr size_t kLongestCommand = 1 << 20;

long Refused(const uverbs::Call& call, const Refusal& refusal) {
  // A newer libibverbs tries what we do not know, and then does without.
  if (!call.expects_refusal && refusal.error != EPROTONOSUPPORT)
    call.session.device.Explain(call.qp, call.verb, refusal);
  return -refusal.error;
}

}  // namespace

long UverbsFile::Write(int fd, uintptr_t buffer, size_t size) {
  if (size > kLongestCommand) return -EINVAL;
  std::vector<std::byte> written(size);
  if (!memory::Load(buffer, written)) return -EFAULT;
  uverbs::Call call(session_, fd);
  const Result<> done = RunWritten(call, written);
  return done ? static_cast<long>(size) : Refused(call, done.error());
}

long UverbsFile::Ioctl(int fd, unsigned long request, uintptr_t argument) {
  if (request != RDMA_VERBS_IOCTL) return kNotOurs;
  uverbs::Call call(session_, fd);
  const Result<> done = RunIoctl(call, argument);
  return done ? 0 : Refused(call, done.error());
}

}  // namespace urxe::kernel
