// The emulator's entry points.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <cstdlib>
#include <memory>
#include <type_traits>
#include <utility>

#include "emulator/check/checker.h"
#include "emulator/journal/journal.h"
#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/entry.h"
#include "emulator/kernel/file_table.h"
#include "emulator/kernel/library_calls.h"
#include "emulator/kernel/memory_calls.h"
#include "emulator/kernel/mlx5/driver.h"
#include "emulator/kernel/nldev/netlink_file.h"
#include "emulator/kernel/own_descriptors.h"
#include "emulator/kernel/sysfs/mount.h"
#include "emulator/kernel/sysfs/sysfs.h"
#include "emulator/kernel/ucma/ucma_file.h"
#include "emulator/kernel/uverbs/uverbs_file.h"
#include "emulator/memory/fault_guard.h"
#include "emulator/memory/page_lock.h"
#include "emulator/memory/pin.h"
#include "emulator/net/socket_fabric.h"
#include "emulator/os/own_proc.h"
#include "emulator/os/private_heap.h"
#include "emulator/os/thread.h"
#include "emulator/process/process.h"

namespace urxe::kernel {
namespace {

struct Kernel {
  Kernel(run::RunDirectory run_directory, Mapping run_state, run::HostState& here, Mark* marks)
      : directory(std::move(run_directory)),
        state(std::move(run_state)),
        host(here),
        fabric(Run(), host, directory.BrokerProgram()),
        process(directory, Run(), host, fabric),
        files(marks),
        own(marks) {}

  run::RunState& Run() const { return state.As<run::RunState>(); }

  run::RunDirectory directory;
  Mapping state;
  run::HostState& host;
  net::SocketFabric fabric;
  process::Process process;
  mlx5::Doorbells doorbells{process};
  FileTable files;
  OwnDescriptors own;
};

// Never destroyed: the program may use RDMA until its very end.
Kernel* kernel;

long Negated(int error) { return -error; }

long AsResult(const Result<int>& fd) { return fd ? *fd : -fd.error().error; }

// Opens a file that the program can wait on. `make` gets its EventSocket.
template <typename Make>
long OpenWaitable(int flags, Make make) {
  auto event_socket = process::EventSocket::Create();
  if (!event_socket) return -event_socket.error().error;
  if ((flags & O_NONBLOCK) != 0) fcntl(event_socket->Socket(), F_SETFL, O_NONBLOCK);
  Fd fd(fcntl(event_socket->Socket(), (flags & O_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD, 0));
  if (!fd) return -errno;
  return AsResult(kernel->files.Add(std::move(fd), make(std::move(*event_socket))));
}

long OpenCm(int flags) {
  return OpenWaitable(flags, [](process::EventSocket event_socket) {
    return std::make_shared<UcmaFile>(kernel->process, kernel->files, std::move(event_socket));
  });
}

long OpenNetlink(int type) {
  static_assert(SOCK_CLOEXEC == O_CLOEXEC && SOCK_NONBLOCK == O_NONBLOCK);
  const int plain = type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (plain != SOCK_RAW && plain != SOCK_DGRAM) return -ESOCKTNOSUPPORT;
  return Enter(Negated, [&] {
    return OpenWaitable(type, [](process::EventSocket event_socket) {
      return std::make_shared<NetlinkFile>(kernel->process, kernel->Run(), kernel->host,
                                           std::move(event_socket));
    });
  });
}

template <typename T>
auto AsArgument(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uintptr_t>(value);
  } else {
    return value;
  }
}

template <auto kMethod, typename... Args>
long OnNetlink(int fd, Args... args) {
  // A socket of our own can have a stale mark.
  if (Entry::InProgress()) return kNotOurs;
  return Enter(Negated, [&] {
    const auto file = std::dynamic_pointer_cast<NetlinkFile>(kernel->files.Find(fd));
    return file ? (*file.*kMethod)(AsArgument(args)...) : kNotOurs;
  });
}

constexpr NetlinkCalls kNetlinkCalls{OpenNetlink,
                                     OnNetlink<&NetlinkFile::Bind>,
                                     OnNetlink<&NetlinkFile::Connect>,
                                     OnNetlink<&NetlinkFile::GetName>,
                                     OnNetlink<&NetlinkFile::SetOption>,
                                     OnNetlink<&NetlinkFile::SendMessage>,
                                     OnNetlink<&NetlinkFile::ReceiveMessage>};

long Open(dev_t number, int flags) {
  return Enter(Negated, [&]() -> long {
    if (number == makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor)) return OpenCm(flags);
    process::Device* device = kernel->process.DeviceBehind(minor(number) - kabi::kFirstUverbsMinor);
    if (device == nullptr || device->State().removed) return -ENOENT;
    auto vendor = device->State().provider == run::Provider::kMlx5
                      ? mlx5::NewDriver(kernel->doorbells)
                      : nullptr;
    auto file = std::make_shared<UverbsFile>(kernel->process, *device, kernel->files, number,
                                             std::move(vendor));
    Fd memory(memfd_create("urxe-uverbs", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
    return AsResult(kernel->files.Add(std::move(memory), std::move(file)));
  });
}

long Read(int fd, void* buffer, size_t size) {
  return Enter(Negated, [&] {
    const auto file = kernel->files.Find(fd);
    return file ? file->Read(reinterpret_cast<uintptr_t>(buffer), size) : kNotOurs;
  });
}

long Write(int fd, const void* buffer, size_t size) {
  return Enter(Negated, [&] {
    const auto file = kernel->files.Find(fd);
    return file ? file->Write(fd, reinterpret_cast<uintptr_t>(buffer), size) : kNotOurs;
  });
}

long Ioctl(int fd, unsigned long request, void* argument) {
  return Enter(Negated, [&] {
    const auto file = kernel->files.Find(fd);
    return file ? file->Ioctl(fd, request, reinterpret_cast<uintptr_t>(argument)) : kNotOurs;
  });
}

void Duplicated(int from, int to) {
  Enter([&] { kernel->files.Duplicated(from, to); });
}

void Closing(unsigned first, unsigned last) {
  Enter([&] {
    const auto file = first == last ? kernel->files.Find(static_cast<int>(first)) : nullptr;
    if (file) file->BeforeClose();
    kernel->files.Remove(first, last);
  });
}

bool CopyIn(void* to, const void* from, size_t size) {
  return memory::Load(reinterpret_cast<uintptr_t>(from), {static_cast<std::byte*>(to), size});
}

int NextOwn(int first) {
  return Enter([](int) { return -1; }, [&] { return kernel->own.Next(first); });
}

bool Vacate(int fd) {
  bool vacated = true;
  Enter([&] {
    if (kernel->files.IsOfThisProcess())
      kernel->process.Renumber([&] { vacated = kernel->own.Renumber(fd); });
  });
  return vacated;
}

void FirstThreadEnded() { Enter(ExitWithLastThread); }

dev_t DeviceNumber(int fd) {
  return Enter([&] {
    const auto file = kernel->files.Find(fd);
    return file ? file->DeviceNumber() : 0;
  });
}

void Render(const char* path) {
  Enter([&] { RenderCounter(kernel->directory, kernel->host, path); });
}

int Mount() {
  return Enter([](int error) { return error; },
               [] {
                 const Result<> mounted = MountTree(kernel->directory, kernel->host);
                 return mounted ? 0 : mounted.error().error;
               });
}

bool BeforeFork() {
  if (Entry::InProgress()) return false;
  kernel->process.Lock().BeforeFork();
  kernel->files.BeforeFork();
  return true;
}

void LockPages() {
  memory::PageLock::BeforeFork();
  kernel->own.BeforeFork();
  private_heap::BeforeFork();
}

void UnlockPages() {
  private_heap::AfterFork();
  kernel->own.AfterFork();
  memory::PageLock::AfterFork();
}

void AfterForkInParent() {
  kernel->files.AfterForkInParent();
  kernel->process.Lock().AfterForkInParent();
}

void AfterForkInChild() {
  ForgetQuietThreads();
  kernel->process.Lock().AfterForkInChild();
  Enter([] {
    OwnProc::Files() = {};
    if (check::Checker* checker = check::Checker::OfProcess()) checker->AfterForkInChild();
    verbs::MemoryRegion::AfterForkInChild();
    kernel->files.AfterForkInChild();
    kernel->process.AfterForkInChild();
    kernel->doorbells.AfterForkInChild();
  });
}

void AtExit(int status, void* /*argument*/) {
  if (status == 0) kernel->Run().refusals.NoteProgress();
  if (check::Checker* checker = check::Checker::OfProcess()) {
    Enter([&] {
      const process::ProcessLock::Held held(kernel->process.Lock());
      checker->holds.ReleaseAll();
    });
  }
}

const Emulator* Attach(const Preloaded& preloaded) {
  static constexpr Emulator kEmulator{Open,
                                      Read,
                                      Write,
                                      Ioctl,
                                      kNetlinkCalls,
                                      &kMemoryCalls,
                                      LibraryCallsIfChecked,
                                      CopyIn,
                                      Duplicated,
                                      Closing,
                                      NextOwn,
                                      Vacate,
                                      DeviceNumber,
                                      Render,
                                      Mount,
                                      memory::ProgramSigaction,
                                      memory::OnSignalMaskChanged,
                                      FirstThreadEnded,
                                      BeforeFork,
                                      AfterForkInParent,
                                      AfterForkInChild,
                                      LockPages,
                                      UnlockPages};
  run::RunDirectory directory{preloaded.run_directory};
  auto state = directory.MapState();
  if (!state) {
    preloaded.complain(state.error().cause.c_str());
    return nullptr;
  }
  run::HostState* host = state->As<run::RunState>().Here();
  if (host == nullptr) {
    preloaded.complain("this process has left the network of its host in the cluster");
    return nullptr;
  }
  check::Checker::Start(directory.FindingLog());
  kernel = new Kernel(std::move(directory), std::move(*state), *host, preloaded.marks);
  Entry::explain_internal_fault = [](const char* what) {
    kernel->process.CmDevice().Explain({}, fmt::format("internal fault (EIO): {}", what));
  };
  on_exit(AtExit, nullptr);
  Fd::keeper = &kernel->own;
  memory::Pin::Signal(*preloaded.any_pin);
  // Now, while the process has the rights to open them.
  OwnProc::Files();
  journal::Journal::OfProcess();
  return &kEmulator;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): a C symbol.
extern "C" [[gnu::visibility("default")]] const Emulator* urxe_attach(const Preloaded* preloaded) {
  return Enter([&] { return Attach(*preloaded); });
}

}  // namespace urxe::kernel
