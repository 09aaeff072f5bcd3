#include "emulator/process/ledger.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

namespace urxe::process {
namespace {

// A process that has held the lock for this long has been stopped or killed, and loses it.
constexpr auto kLongestHold = std::chrono::milliseconds(500);

// Each account has the byte of its number. Its process has a write lock there, and whoever closes
// it a read lock. Nobody waits for one, so a stopped process holds up no other.
bool LockByte(const Fd& file, int16_t type, size_t byte) {
  const flock lock{.l_type = type, .l_start = static_cast<off_t>(byte), .l_len = 1};
  return fcntl(*file, F_OFD_SETLK, &lock) == 0;
}

bool HasProcess(const Fd& file, size_t account) {
  flock lock{.l_type = F_RDLCK, .l_start = static_cast<off_t>(account), .l_len = 1};
  return fcntl(*file, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

Fd OpenLedger(const std::string& path) { return Fd(open(path.c_str(), O_RDWR | O_CLOEXEC)); }

}  // namespace

template <typename... Parts>
Result<> Ledger::Reserve(const Fd& file, const Parts&... parts) const {
  Result<> reserved;
  for (const std::span<const std::byte> part :
       {std::span<const std::byte>(std::as_bytes(std::span(&parts, 1)))...}) {
    if (reserved) reserved = urxe::Reserve(*file, part.data() - pages_.Bytes().data(), part.size());
  }
  return reserved;
}

Result<> Ledger::Open() {
  // A child that can get no account goes on with its parent's.
  const bool inherited = !pages_.Bytes().empty();
  if (opened_ || OpenShared() || inherited) {
    opened_ = true;
    return {};
  }
  shared_ = false;
  pages_ = Mapping();
  return Mapping::Private(sizeof(Pages)).map([&](Mapping pages) {
    pages_ = std::move(pages);
    Shared().open.set(account_);
    opened_ = true;
  });
}

Result<> Ledger::OpenShared() {
  const Fd file = OpenLedger(path_);
  if (!file) return Cannot("open the ledger");
  if (pages_.Bytes().empty()) {
    // By another descriptor, since a mapping keeps the locks of its own.
    auto pages = Resize(*file, sizeof(Pages)).and_then([&] {
      return Mapping::Shared(*OpenLedger(path_), 0, sizeof(Pages));
    });
    if (!pages) return Pass(pages);
    pages_ = std::move(*pages);
    shared_ = true;
    const Pages& all = Shared();
    auto reserved =
        Reserve(file, all.totals, all.open, all.xrc_domains.added, all.xrc_receivers.added);
    if (!reserved) return reserved;
  }
  if (!shared_) return Refuse(EINVAL, "the parent's ledger is its own");
  Sweep();
  for (size_t account = 0; account < kAccounts; ++account) {
    if (!LockByte(file, F_WRLCK, account)) continue;
    if (auto reserved = Reserve(file, Shared().accounts[account]); !reserved) return reserved;
    account_ = account;
    Close(account);
    if (const Guard lock = Lock()) Shared().open.set(account);
    return Mapping::View(*file, 1).map([&](Mapping page) { locks_.push_back(std::move(page)); });
  }
  return Refuse(ENOMEM, "all accounts are taken");
}

Result<> Ledger::ReserveXrc() const {
  const Fd file = shared_ ? OpenLedger(path_) : Fd();
  return file ? Reserve(file, Shared().xrc_domains, Shared().xrc_receivers) : Result<>();
}

void Ledger::AfterForkInChild() {
  const auto has_any = [](const auto& of_device) {
    return std::ranges::any_of(of_device, [](const auto& amount) { return amount != 0; });
  };
  // As descriptors do on Linux, a child keeps what its parent has at that moment, if anything.
  if (opened_ && !locks_.empty() && std::ranges::none_of(Own(), has_any)) locks_.pop_back();
  opened_ = false;
  ++generation_;
}

Ledger::Guard Ledger::Lock() const {
  using Clock = std::chrono::steady_clock;
  std::atomic<uint32_t>& word = Shared().locked_by;
  uint32_t holder = 0;
  for (Clock::time_point since; !word.compare_exchange_strong(holder, account_ + 1);) {
    if (since == Clock::time_point()) since = Clock::now();
    if (Clock::now() - since > kLongestHold) continue;
    holder = 0;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return Guard(this);
}

void Ledger::Unlock::operator()(const Ledger* ledger) const {
  uint32_t own = ledger->account_ + 1;
  ledger->Shared().locked_by.compare_exchange_strong(own, 0);
}

bool Ledger::Sweep() const {
  const Fd file = shared_ ? OpenLedger(path_) : Fd();
  for (size_t account = 0; file && account < kAccounts; ++account) {
    if (Shared().open[account] && LockByte(file, F_RDLCK, account)) Close(account);
  }
  return static_cast<bool>(file);
}

void Ledger::Close(size_t account) const {
  Pages& pages = Shared();
  if (!pages.open[account]) return;
  const Guard lock = Lock();
  for (size_t node = 0; node < pages.totals.size(); ++node) {
    for (size_t quota = 0; quota < kQuotas; ++quota)
      pages.totals[node][quota] -= pages.accounts[account][node][quota].exchange(0);
  }
  for (Held& domain : pages.xrc_domains.Used()) Drop(domain, account);
  for (Held& receiver : pages.xrc_receivers.Used()) Drop(receiver, account);
  pages.open.reset(account);
}

uint64_t Ledger::Sum(uint32_t node, size_t quota) const {
  uint64_t sum = 0;
  for (size_t account = 0; account < kAccounts; ++account)
    sum += Shared().open[account] ? Shared().accounts[account][node][quota].load() : 0;
  return sum;
}

void Ledger::Drop(Held& object, size_t account) {
  if (object.holders.reset(account).none()) object.serial = 0;
}

bool Ledger::IsHeld(const Held& object) const {
  if (object.holders[account_]) return true;
  const Fd file = OpenLedger(path_);
  for (size_t account = 0; account < kAccounts; ++account) {
    if (object.holders[account] && HasProcess(file, account)) return true;
  }
  return false;
}

bool Ledger::HasReceiver(run::QpId id) const {
  return shared_ && Shared().xrc_receivers.Find([&](const XrcReceiver& each) {
    return each.id == id && IsHeld(each);
  }) != nullptr;
}

}  // namespace urxe::process
