#include "tests/fuzz/lockstep.h"

#include <cxxabi.h>
#include <poll.h>
#include <sys/socket.h>

#include <random>
#include <string_view>
#include <system_error>
#include <thread>
#include <typeinfo>
#include <utility>

#include "emulator/os/time.h"
#include "tests/fuzz/target.h"

// Calls to `symbol` come to `name`. BUILD lists the symbols too.
#define INSTEAD_OF(symbol) __asm__("__wrap_" symbol)
#define ORIGINAL(symbol) __asm__("__real_" symbol)

namespace urxe::fuzz {
namespace {

// Thrown out of a loop where it would sleep. It is started afresh the next time.
struct Asleep {};

struct Loop {
  void Run() {
    if (!body || std::exchange(running, true)) return;
    try {
      body();
    } catch (Asleep) {
    }
    running = false;
  }

  std::function<void()> body;
  bool running = false;
};

Loop engine;
Loop broker;
bool stirred;
// So far ahead of the real clock that no timer of the kernel's ever rings.
constexpr Time kDawn{std::chrono::years(20)};
Time now = kDawn;
std::minstd_rand numbers;

}  // namespace

int RealPoll(pollfd* watched, nfds_t count, int timeout) ORIGINAL("poll");
ssize_t RealReceive(int socket, msghdr* message, int flags) ORIGINAL("recvmsg");
void* RealCatch(void* exception) ORIGINAL("__cxa_begin_catch");

int Poll(pollfd* watched, nfds_t count, int timeout) INSTEAD_OF("poll");
int Poll(pollfd* watched, nfds_t count, int timeout) {
  // A verb waits for nobody but the broker.
  const bool in_verb = !engine.running && !broker.running;
  if (in_verb && timeout != 0) broker.Run();
  const int ready = RealPoll(watched, count, 0);
  if (ready == 0 && timeout != 0 && !in_verb) throw Asleep();
  stirred = true;
  return ready;
}

int Ppoll(pollfd* watched, nfds_t count, const timespec* timeout) INSTEAD_OF("ppoll");
int Ppoll(pollfd* watched, nfds_t count, const timespec* timeout) {
  // An engine on standby does not watch its sockets.
  if (timeout != nullptr) stirred = true;
  return Poll(watched, count, -1);
}

ssize_t Receive(int socket, msghdr* message, int flags) INSTEAD_OF("recvmsg");
ssize_t Receive(int socket, msghdr* message, int flags) {
  broker.Run();
  return RealReceive(socket, message, flags | MSG_DONTWAIT);
}

int Yield() INSTEAD_OF("sched_yield");
int Yield() { return 0; }

// The emulator does without its other threads, and further shards, if it cannot have them.
std::thread StartThread(const char* name, std::function<void()> body)
    INSTEAD_OF("_ZN4urxe16StartQuietThreadEPKcSt8functionIFvvEE");
std::thread StartThread(const char* name, std::function<void()> body) {
  if (std::string_view(name) != "urxe-engine" || engine.body)
    throw std::system_error(EAGAIN, std::generic_category());
  engine.body = std::move(body);
  return {};
}

// The emulator takes any exception for want of memory, which would hide a failed `at` or `value`.
void* Catch(void* exception) INSTEAD_OF("__cxa_begin_catch");
void* Catch(void* exception) {
  void* caught = RealCatch(exception);
  const std::type_info& type = *abi::__cxa_current_exception_type();
  if (type != typeid(Asleep) && type != typeid(std::system_error))
    Fail(fmt::format("an exception of type {} was swallowed", type.name()));
  return caught;
}

Time Now() INSTEAD_OF("_ZNSt6chrono3_V212steady_clock3nowEv");
Time Now() { return now; }

int Random(uint8_t* bytes, size_t size) INSTEAD_OF("getentropy");
int Random(uint8_t* bytes, size_t size) {
  for (uint8_t& byte : std::span(bytes, size)) byte = numbers() >> 8;
  return 0;
}

void SetBroker(std::function<void()> serve) { broker.body = std::move(serve); }

void Settle() {
  do {
    stirred = false;
    engine.Run();
    broker.Run();
  } while (stirred);
}

void Elapse(std::chrono::nanoseconds time) {
  now += time;
  Settle();
}

void Reseed() {
  numbers.seed();
  // A long run would otherwise overflow the clock.
  if (now > kDawn + std::chrono::years(200)) now = kDawn;
}

}  // namespace urxe::fuzz
