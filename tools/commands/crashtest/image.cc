#include "tools/commands/crashtest/image.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>
#include <vector>

namespace urxe::crashtest {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBlock = 64 << 10;
constexpr std::array<std::byte, kBlock> kZeros{};

bool Equal(Bytes a, Bytes b) { return std::memcmp(a.data(), b.data(), a.size()) == 0; }

template <typename Use>
void ForEachBlock(const File& file, Range range, Use use) {
  std::vector<std::byte> block;
  for (; !range.Empty(); range.begin += block.size()) {
    block.resize(std::min<uint64_t>(range.Size(), kBlock));
    file.Read(range.begin, block);
    use(Patch{range.begin, block});
  }
}

}  // namespace

File::File(const fs::path& path, int flags)
    : path_(path), fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  Check(static_cast<bool>(fd_), "open");
}

File File::Open(const fs::path& path, int flags) { return {path, flags}; }

File File::Create(const fs::path& path) {
  fs::remove(path);
  return {path, O_RDWR | O_CREAT | O_EXCL};
}

void File::Check(bool succeeded, const char* action) const {
  if (succeeded) return;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {:?}", action, path_));
}

struct stat File::Status() const {
  struct stat status {};
  Check(fstat(*fd_, &status) == 0, "read");
  return status;
}

void File::Read(uint64_t offset, std::span<std::byte> to) const {
  errno = ENODATA;
  Check(pread(*fd_, to.data(), to.size(), static_cast<off_t>(offset)) == std::ssize(to), "read");
}

void File::Write(Patch patch) const {
  while (!patch.bytes.empty()) {
    const ssize_t size =
        pwrite(*fd_, patch.bytes.data(), patch.bytes.size(), static_cast<off_t>(patch.offset));
    Check(size > 0, "write");
    patch = patch.Part({patch.offset + size, patch.Extent().end});
  }
}

void File::WriteAll(std::span<const Patch> patches) const {
  uint64_t offset = 0;
  std::vector<std::byte> joined;
  for (const Patch& patch : patches) {
    if (patch.offset != offset + joined.size() || joined.size() >= kBlock) {
      Write({std::exchange(offset, patch.offset), joined});
      joined.clear();
    }
    joined.insert(joined.end(), patch.bytes.begin(), patch.bytes.end());
  }
  Write({offset, joined});
}

void File::Copy(const File& from, Range range) const {
  ForEachBlock(from, range, [&](const Patch& block) { Write(block); });
}

void File::CopyAll(const File& from) const {
  Check(ftruncate(*fd_, from.Status().st_size) == 0, "write");
  off_t end = 0;
  for (off_t data = 0; (data = lseek(*from.fd_, end, SEEK_DATA)) >= 0;) {
    end = lseek(*from.fd_, data, SEEK_HOLE);
    from.Check(end >= 0, "read");
    // Registration fills a file's holes with zeros.
    ForEachBlock(from, Range{static_cast<uint64_t>(data), static_cast<uint64_t>(end)},
                 [&](const Patch& block) {
                   if (!Equal(block.bytes, kZeros)) Write(block);
                 });
  }
  from.Check(errno == ENXIO, "read");
}

Image::Image(const File& file, const fs::path& scratch, const std::string& name)
    : path_(scratch / "image" / name),
      persistent_(File::Create(scratch / "persistent")),
      changes_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  persistent_.CopyAll(file);
}

bool Image::Undo(const History& history) {
  bool changed_otherwise = false;
  std::vector<std::byte> found;
  for (size_t i = history.stores.size(); i-- > 0;) {
    const auto& [patch, replaced, operation] = history.stores[i];
    found.resize(patch.bytes.size());
    persistent_.Read(patch.offset, found);
    changed_otherwise |= !Equal(found, patch.bytes);
    std::ranges::fill(found, std::byte{0});
    Persist({patch.offset, {replaced != nullptr ? replaced : found.data(), found.size()}});
  }
  return changed_otherwise;
}

void Image::Persist(const Patch& patch) {
  persistent_.Write(patch);
  stale_.Add(patch.Extent());
}

void Image::Build(std::span<const Patch> patches) {
  const std::vector<Range> stale = stale_.Take();
  if (WasTouched() || !reusable_) {
    // With whatever the checker has put beside the image.
    fs::remove_all(path_.parent_path());
    fs::create_directory(path_.parent_path());
    Save(patches, path_);
    reusable_ = inotify_add_watch(*changes_, path_.parent_path().c_str(),
                                  IN_ALL_EVENTS & ~(IN_ACCESS | IN_OPEN | IN_CLOSE_NOWRITE)) >= 0;
  } else {
    const File image = File::Open(path_, O_WRONLY);
    for (const Range range : stale) image.Copy(persistent_, range);
    image.WriteAll(patches);
  }
  for (const Patch& patch : patches) stale_.Add(patch.Extent());
  WasTouched();
}

void Image::Save(std::span<const Patch> patches, const fs::path& path) const {
  const File image = File::Create(path);
  image.CopyAll(persistent_);
  image.WriteAll(patches);
}

bool Image::WasTouched() const {
  bool touched = false;
  for (std::array<char, 4096> events; read(*changes_, events.data(), events.size()) > 0;)
    touched = true;
  return touched;
}

}  // namespace urxe::crashtest
