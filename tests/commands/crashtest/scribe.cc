// Usage: scribe FILE STEP...
// Does to FILE, as a peer or as the target, what the steps say. Places are offsets in the mapping.
//
//   map=OFFSET,SIZE     registers that part, growing the file if need be
//   private=OFFSET,SIZE the same with MAP_PRIVATE
//   late=OFFSET,SIZE    maps it beneath an on-demand MR that is in use
//   write=AT,TEXT  send=AT,TEXT  read=AT,TEXT  own=AT,TEXT  atomic-write=AT,TEXT  add=AT,NUMBER
//   fill=AT,SIZE        one WRITE of x's
//   flush=AT,SIZE  flush-mr=0,0
//   rename              gives the file, which has been opened as FILE, the sole name f
//   starve              leaves no descriptor to spare
//   fork                goes on in a child, in which all the parent's descriptors are the file's

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

class Scribe {
 public:
  explicit Scribe(const char* path) : file_(open(path, O_RDWR | O_CREAT, 0666)) {}

  void Do(const std::string& verb, size_t at, const std::string& value) {
    if (verb == "map" || verb == "private" || verb == "late")
      return Map(verb, at, std::stoul(value));
    const std::string text = verb == "fill" ? std::string(std::stoul(value), 'x') : value;
    const Slice target = region_.value().Part(at, text.size());
    Region source = pair_.client.Register(std::max(text.size(), sizeof(uint64_t)));
    text.copy(reinterpret_cast<char*>(source.data), text.size());
    const Slice message = source.Part(0, text.size());
    auto& [client, server] = pair_;
    if (verb == "own") {
      std::memcpy(target.data, text.data(), text.size());
      return;
    }
    if (verb == "write" || verb == "fill") {
      client.Write(message, target);
    } else if (verb == "send") {
      server.Receive(target);
      client.Send(message);
      Complete(server);
    } else if (verb == "read") {
      server.Read(target, message);
      return Complete(server);
    } else if (verb == "atomic-write") {
      client.AtomicWrite(target, source.Word());
    } else if (verb == "add") {
      client.FetchAdd(source, target, std::stoul(value));
    } else {
      client.Flush(target.Part(0, std::stoul(value)), IBV_FLUSH_PERSISTENT,
                   verb == "flush-mr" ? IBV_FLUSH_MR : IBV_FLUSH_RANGE);
    }
    Complete(client);
  }

 private:
  static void Complete(const Endpoint& endpoint) {
    if (endpoint.NextCompletion().status != IBV_WC_SUCCESS) throw std::runtime_error("it failed");
  }

  void Map(const std::string& how, off_t offset, size_t size) {
    const off_t end = offset + static_cast<off_t>(size);
    if (lseek(file_.get(), 0, SEEK_END) < end) Check(ftruncate(file_.get(), end) == 0, "ftruncate");
    Mapping mapping(size);
    void* const start = mapping.data();
    const auto place_file = [&] {
      Check(mmap(start, size, PROT_READ | PROT_WRITE,
                 MAP_FIXED | (how == "private" ? MAP_PRIVATE : MAP_SHARED), file_.get(),
                 offset) == start,
            "mmap");
    };
    const bool late = how == "late";
    if (!late) place_file();
    region_.emplace(pair_.server.pd(), std::move(mapping),
                    (late ? kOnDemand : kReadWrite) | kFlushAccess | IBV_ACCESS_RELAXED_ORDERING);
    if (!late) return;
    pair_.client.AtomicWrite(region_->Part(0, 8), 1);
    Complete(pair_.client);
    place_file();
  }

  Fd file_;
  Pair pair_ = ConnectedPair();
  std::optional<Region> region_;
};

void GoOnInChild(const char* path) {
  if (fork() != 0) {
    int status = 0;
    wait(&status);
    _exit(status == 0 ? 0 : 1);
  }
  constexpr int kMoreThanWereOpen = 100;
  closefrom(STDERR_FILENO + 1);
  for (int i = 0; i < kMoreThanWereOpen; ++i) Check(open(path, O_RDWR) >= 0, "open");
}

}  // namespace
}  // namespace urxe::test

int main(int argc, char** argv) try {
  auto scribe = std::make_unique<urxe::test::Scribe>(argv[1]);
  for (const std::string step : std::span(argv, argc).subspan(2)) {
    if (step == "fork") {
      urxe::test::GoOnInChild(argv[1]);
      std::ignore = scribe.release();  // Its descriptors are gone.
      scribe = std::make_unique<urxe::test::Scribe>(argv[1]);
      continue;
    }
    if (step == "rename") {
      urxe::test::Check(link(argv[1], "f") == 0 && unlink(argv[1]) == 0, "link");
      continue;
    }
    if (step == "starve") {
      const rlimit none = {};
      urxe::test::Check(setrlimit(RLIMIT_NOFILE, &none) == 0, "setrlimit");
      continue;
    }
    const size_t equals = step.find('=');
    scribe->Do(step.substr(0, equals), std::stoul(step.substr(equals + 1)),
               step.substr(step.find(',') + 1));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "scribe: " << error.what() << '\n';
  return 1;
}
