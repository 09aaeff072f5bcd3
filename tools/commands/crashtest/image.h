// The files that a checker is given, and their making.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "emulator/os/fd.h"
#include "tools/commands/crashtest/history.h"

namespace urxe::crashtest {

// Its methods throw std::system_error.
class File {
 public:
  static File Open(const std::filesystem::path& path, int flags);
  // Empty. Whatever had the name loses it, and is not written to.
  static File Create(const std::filesystem::path& path);

  struct stat Status() const;
  void Read(uint64_t offset, std::span<std::byte> to) const;
  void Write(Patch patch) const;
  // They are sorted by offset.
  void WriteAll(std::span<const Patch> patches) const;
  void Copy(const File& from, Range range) const;
  // Into an empty file. Holes are not read, and zeros are not written.
  void CopyAll(const File& from) const;

 private:
  File(const std::filesystem::path& path, int flags);
  void Check(bool succeeded, const char* action) const;

  std::string path_;
  Fd fd_;
};

// One image after another at one path. Each costs only its difference from the one before, unless
// the checker has opened that for writing.
class Image {
 public:
  // It begins as a copy of `file`, in a new directory within `scratch`.
  Image(const File& file, const std::filesystem::path& scratch, const std::string& name);

  const std::filesystem::path& Path() const { return path_; }

  // Takes the history's stores back. Returns whether something else has changed their bytes too.
  bool Undo(const History& history);
  // It is in all images from now on.
  void Persist(const Patch& patch);
  // Makes the file at Path(), with the patches on top of what is persistent.
  void Build(std::span<const Patch> patches);
  void Save(std::span<const Patch> patches, const std::filesystem::path& path) const;

 private:
  // Since the last call.
  bool WasTouched() const;

  std::filesystem::path path_;
  File persistent_;
  Fd changes_;  // An inotify instance.
  bool reusable_ = false;
  RangeSet stale_;
};

}  // namespace urxe::crashtest
