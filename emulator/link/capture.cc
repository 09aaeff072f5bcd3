#include "emulator/link/capture.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <limits>
#include <thread>

#include <pcap/pcap.h>

#include "emulator/link/sent_frames.h"
#include "emulator/wire/grh.h"

namespace urxe::link {

constexpr int kSizeBits = 18;

// Where a record is in the file.
struct Extent {
  uint64_t offset : 64 - kSizeBits;
  uint64_t size : kSizeBits;

  uint64_t End() const { return uint64_t{offset} + size; }
  bool operator==(const Extent&) const = default;
};
static_assert(std::atomic<Extent>::is_always_lock_free);

namespace {

// libpcap writes through a buffer of one process, and would bring D-Bus into the program, so only
// its header is used. These two numbers and the record's layout are not in that.
constexpr uint32_t kMicrosecondMagic = 0xa1b2c3d4;
constexpr uint32_t kRawIp = 101;

struct RecordHeader {
  uint32_t seconds;
  uint32_t microseconds;
  uint32_t captured_size;
  uint32_t size;
};

constexpr uint32_t kLongestRecord = 1 << kSizeBits;
constexpr uint8_t kUsualHopLimit = 64;
constexpr off_t kUncut = std::numeric_limits<off_t>::max();

// To make a file longer raises SIGXFSZ.
bool IsWithinLimit(uint64_t file_size) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return file_size <= limit.rlim_cur;
}

Result<> WriteAt(const Fd& file, wire::Bytes bytes, off_t offset) {
  if (!IsWithinLimit(offset + bytes.size())) return Refuse(EFBIG, "it has reached `ulimit -f`");
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(pwrite(*file, bytes.data(), bytes.size(), offset));
    if (written < 0) return Cannot("write it");
    bytes = bytes.subspan(written);
    offset += written;
  }
  return {};
}

// A run that has just ended holds its capture a moment longer.
bool Claim(const Fd& file) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    if (flock(*file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

bool IsOutput(const std::string& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::equivalent(path, "/proc/self/fd/1", ignored) ||
         std::filesystem::equivalent(path, "/proc/self/fd/2", ignored);
}

Result<Fd> Begin(const std::string& path) {
  if (IsOutput(path)) return Refuse(EINVAL, "the standard output is the command's; name a file");
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return Refuse(EINVAL, "it is no regular file");
  Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return Cannot("write it");
  if (!Claim(file)) return Refuse(EBUSY, "another run is writing it; give each its own file");
  if (ftruncate(*file, 0) != 0) return Cannot("write it");
  const pcap_file_header header{.magic = kMicrosecondMagic,
                                .version_major = PCAP_VERSION_MAJOR,
                                .version_minor = PCAP_VERSION_MINOR,
                                .snaplen = kLongestRecord,
                                .linktype = kRawIp};
  return WriteAt(file, std::as_bytes(std::span(&header, 1)), 0).map([&] {
    return std::move(file);
  });
}

wire::Bytes BytesOf(const wire::Address& address) {
  return std::as_bytes(std::span(address.bytes));
}

// Over IPv4 it may be 0. Over IPv6, Wireshark marks every packet without one as an error.
uint16_t UdpChecksumOverIpv6(const wire::Route& route, wire::Bytes udp) {
  uint64_t sum = IPPROTO_UDP + udp.size();
  for (const wire::Bytes part : {BytesOf(route.source), BytesOf(route.destination), udp}) {
    for (size_t i = 0; i < part.size(); ++i)
      sum += std::to_integer<uint64_t>(part[i]) << (i % 2 == 0 ? 8 : 0);
  }
  return 0xffff - sum % 0xffff;
}

// The frame as it would be on the standard port, where Wireshark looks for RoCE.
void Compose(const Frame& frame, std::vector<std::byte>& record) {
  wire::Route route = frame.route;
  if (route.hop_limit == 0) route.hop_limit = kUsualHopLimit;
  const wire::Grh grh = wire::GrhOf(route, frame.packet.size());
  const wire::Bytes ip = wire::Bytes(grh).last(route.source.IsV4() ? wire::kIpv4Size : grh.size());
  const size_t udp_length = wire::kUdpSize + frame.packet.size() + wire::kIcrcSize;

  record.assign(sizeof(RecordHeader) + ip.size() + udp_length, std::byte{0});
  std::byte* udp = std::ranges::copy(ip, &record[sizeof(RecordHeader)]).out;
  wire::StoreBig<2>(udp, wire::kRoceV2Port);
  wire::StoreBig<2>(udp + 2, wire::kRoceV2Port);
  wire::StoreBig<2>(udp + 4, udp_length);
  const wire::MutableBytes datagram(udp + wire::kUdpSize, udp_length - wire::kUdpSize);
  wire::Copy(frame.packet, datagram.data());
  Seal({route.source, route.destination, wire::kRoceV2Port, wire::kRoceV2Port, 0}, datagram,
       frame.flush_icrc, frame.damaged);
  if (!route.source.IsV4())
    wire::StoreBig<2>(udp + 6, UdpChecksumOverIpv6(route, {udp, udp_length}));
}

void Stamp(wire::MutableBytes record) {
  timeval now{};
  gettimeofday(&now, nullptr);
  const auto size = static_cast<uint32_t>(record.size() - sizeof(RecordHeader));
  const RecordHeader header{static_cast<uint32_t>(now.tv_sec), static_cast<uint32_t>(now.tv_usec),
                            size, size};
  std::memcpy(record.data(), &header, sizeof(header));
}

// With these two fields, a reader finds the next record even if this one is never written.
Result<> WriteSizes(const Fd& file, Extent extent) {
  const auto size = static_cast<uint32_t>(extent.size - sizeof(RecordHeader));
  const std::array sizes = {size, size};
  return WriteAt(file, std::as_bytes(std::span(sizes)),
                 static_cast<off_t>(extent.offset + offsetof(RecordHeader, captured_size)));
}

void Lower(std::atomic<off_t>& bound, off_t to) {
  for (off_t now = bound; to < now && !bound.compare_exchange_weak(now, to);) {
  }
}

}  // namespace

// There is no lock, since a process that is stopped would hold up the others.
struct Capture::State {
  std::array<char, PATH_MAX> path;
  std::atomic<bool> ended;
  std::atomic<Extent> last_taken;
  std::atomic<Extent> last_written;
  std::atomic<off_t> cut;  // At the first record that could not be written.
  SentFrames sent;
};

Result<Fd> Capture::Create(const std::string& path, const std::string& state_path) {
  auto file = Begin(path);
  if (!file) return Refuse(file.error().error, "--pcap {:?}: {}", path, file.error().cause);
  const Fd state_file(open(state_path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!state_file) return Cannot("create " + state_path);
  auto capture = Resize(*state_file, sizeof(State)).and_then([&] { return Join(state_path); });
  if (!capture) return Pass(capture);
  State& state = capture->Shared();
  std::filesystem::canonical(path).string().copy(state.path.data(), state.path.size() - 1);
  state.last_taken = state.last_written = Extent{0, sizeof(pcap_file_header)};
  state.cut = kUncut;
  return file;
}

Result<Capture> Capture::Join(const std::string& state_path) {
  Capture capture;
  capture.state_file_ = Fd(open(state_path.c_str(), O_RDWR | O_CLOEXEC));
  if (!capture.state_file_) return Cannot("open " + state_path);
  auto state = Mapping::Shared(*capture.state_file_, 0, sizeof(State));
  if (!state) return Pass(state);
  capture.state_ = std::move(*state);
  return capture;
}

Capture::State& Capture::Shared() const { return state_.As<State>(); }

void Capture::OnSent(const Frame& frame) {
  Shared().sent.Add(frame);
  Record(frame);
}

void Capture::OnReceived(const Frame& frame) {
  if (!Shared().sent.Has(frame)) Record(frame);
}

void Capture::Record(const Frame& frame) {
  State& state = Shared();
  if (state.ended) return;
  Compose(frame, record_);
  const Result<> appended = Append();
  // Also after a success, which may lie beyond another process's failure.
  for (off_t done = kUncut; done != state.cut;) {
    done = state.cut;
    if (IsWithinLimit(done)) std::ignore = ftruncate(*file_, done);
  }
  if (appended || state.ended.exchange(true)) return;
  const std::string line = fmt::format("urxe: the capture {:?} ends here: {}\n", state.path.data(),
                                       appended.error().cause);
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

Result<> Capture::Append() {
  State& state = Shared();
  if (!file_) file_ = Fd(open(state.path.data(), O_WRONLY | O_CLOEXEC));
  if (!file_) return Cannot("open it");

  Extent last = state.last_taken;
  Extent own{};
  do {
    if (last != state.last_written.load()) {
      if (auto written = WriteSizes(file_, last); !written) {
        Lower(state.cut, static_cast<off_t>(last.offset));
        return written;
      }
    }
    Stamp(record_);  // Here, so that times ascend.
    own = {last.End(), record_.size()};
  } while (!state.last_taken.compare_exchange_strong(last, own));

  const auto offset = static_cast<off_t>(own.offset);
  return WriteAt(file_, record_, offset)
      .map([&] { state.last_written = own; })
      .or_else([&](const Refusal&) { Lower(state.cut, offset); });
}

}  // namespace urxe::link
