#pragma once

#include <memory>
#include <optional>
#include <span>

#include "emulator/kernel/file_table.h"
#include "emulator/kernel/uverbs/event_file.h"
#include "emulator/kernel/uverbs/vendor_driver.h"
#include "emulator/memory/user_struct.h"
#include "emulator/verbs/context.h"

namespace urxe::kernel::uverbs {

using run::Verb;

// What an open /dev/infiniband/uverbsN holds.
struct Session {
  process::Process& process;
  process::Device& device;
  FileTable& files;
  std::unique_ptr<VendorDriver> vendor;  // Null for rxe, whose commands our provider extends.
  bool own_provider = false;
  // Where the events of an object go, unless its creator names another descriptor.
  std::shared_ptr<process::EventQueue> async_events;
  std::unique_ptr<verbs::Context> context;
};

// One command, by `write` or by `ioctl`, from its decoding to its explanation. It holds the
// process's lock.
class Call {
 public:
  Call(Session& open, int uverbs_fd)
      : session(open), fd(uverbs_fd), held_(std::in_place, open.process.Lock()) {}

  // The decoder has made sure that there is one.
  verbs::Context& Context() const { return *session.context; }
  Result<> CheckHasContext() const;
  // Refuses the verb if --fault says so, or the device has failed.
  Result<> CheckNoFault() const;

  // Lets the command wait for the broker. Unlocked must not follow.
  void HoldForSetUp() {
    held_.reset();
    held_.emplace(session.process.Lock(), process::ProcessLock::Purpose::kSetUp);
  }

  // For what takes long, and for the file table.
  template <typename Work>
  auto Unlocked(Work work) {
    held_.reset();
    auto result = work();
    held_.emplace(session.process.Lock());
    return result;
  }

  // Returns the program's descriptor.
  Result<int> OpenEvents(const std::shared_ptr<process::EventQueue>& queue);
  Result<std::shared_ptr<process::EventQueue>> FindEvents(EventFile::Kind kind, int descriptor);

  // The driver's part of the request, where the stock provider has none.
  template <typename T>
  T Extension() const {
    return session.own_provider ? memory::Padded<T>(driver_request) : T{};
  }
  Result<> CheckDriverRoom(size_t size) const;
  template <typename T>
  Result<> RespondAsDriver(const T& response) const {
    return Respond(driver_response, response);
  }

  // What the caller has no room for is cut off.
  template <typename T>
  static Result<> Respond(memory::UserRange to, const T& response) {
    if (!memory::StoreCut(to, response)) return Unwritable();
    return {};
  }
  // Call this first, so that no object is made whose handle cannot be returned.
  static Result<> CheckWritable(memory::UserRange range);

  Session& session;
  const int fd;
  std::span<const std::byte> driver_request;
  memory::UserRange driver_response;
  int async_fd = -1;  // For a new queue's events; -1 for the session's.

  Verb verb = Verb::kUnnamed;
  std::optional<wire::Qpn> qp;
  bool inner = false;  // See kabi::kInnerCommand.
  // A refusal that libibverbs asks for and expects is not explained.
  bool expects_refusal = false;

 private:
  static tl::unexpected<Refusal> Unwritable();

  std::optional<process::ProcessLock::Held> held_;
};

}  // namespace urxe::kernel::uverbs
