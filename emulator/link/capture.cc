#include "emulator/link/capture.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>
#include <thread>

#include <pcap/pcap.h>

#include "emulator/link/sent_frames.h"
#include "emulator/wire/grh.h"

namespace urxe::link {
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

constexpr uint32_t kLongestRecord = 1 << 18;
constexpr uint8_t kUsualHopLimit = 64;

// Unlike pwrite, it never raises SIGXFSZ.
Result<> WriteAt(const Fd& file, wire::Bytes bytes, off_t offset) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (offset + bytes.size() > limit.rlim_cur) return Refuse(EFBIG, "it has reached `ulimit -f`");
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

Result<Fd> Begin(const std::string& path) {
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
  std::ranges::copy(frame.packet, datagram.begin());
  Seal({route.source, route.destination, wire::kRoceV2Port, wire::kRoceV2Port, 0}, datagram,
       frame.flush_icrc, frame.damaged);
}

void Stamp(wire::MutableBytes record) {
  timeval now{};
  gettimeofday(&now, nullptr);
  const auto size = static_cast<uint32_t>(record.size() - sizeof(RecordHeader));
  const RecordHeader header{static_cast<uint32_t>(now.tv_sec), static_cast<uint32_t>(now.tv_usec),
                            size, size};
  std::memcpy(record.data(), &header, sizeof(header));
}

}  // namespace

struct Capture::State {
  std::array<char, PATH_MAX> path;
  std::atomic<bool> ended;
  // These two are under a lock on the state's file, which a process that dies lets go of.
  off_t size;
  bool torn;  // There may be a part of a record after `size`.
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
  state.size = sizeof(pcap_file_header);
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
  if (Shared().ended) return;
  Compose(frame, record_);
  TEMP_FAILURE_RETRY(flock(*state_file_, LOCK_EX));
  const Result<> appended = Shared().ended ? Result<>() : Append();
  const bool ends = !appended && !Shared().ended.exchange(true);
  flock(*state_file_, LOCK_UN);
  if (!ends) return;
  const std::string line = fmt::format("urxe: the capture {:?} ends here: {}\n",
                                       Shared().path.data(), appended.error().cause);
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

Result<> Capture::Append() {
  State& state = Shared();
  if (!file_) file_ = Fd(open(state.path.data(), O_WRONLY | O_CLOEXEC));
  if (!file_) return Cannot("open it");
  if (std::exchange(state.torn, true)) std::ignore = ftruncate(*file_, state.size);
  Stamp(record_);
  if (auto written = WriteAt(file_, record_, state.size); !written) {
    std::ignore = ftruncate(*file_, state.size);
    return written;
  }
  state.size += std::ssize(record_);
  state.torn = false;
  return {};
}

}  // namespace urxe::link
