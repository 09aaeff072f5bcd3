#include "tools/conform/harness/process.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <gtest/gtest.h>

namespace urxe::test {
namespace {

constexpr char kFreshVariable[] = "URXE_TEST_FRESH";

[[noreturn]] void RunAndExit(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << "in the child: " << error.what();
  }
  fflush(nullptr);
  _exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

void ExecCurrentTest() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string filter =
      std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name();
  // The reports and the sharding belong to the outer run.
  for (const char* name : {"XML_OUTPUT_FILE", "GTEST_OUTPUT", "TEST_PREMATURE_EXIT_FILE",
                           "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"}) {
    unsetenv(name);
  }
  setenv(kFreshVariable, "1", 1);
  execl("/proc/self/exe", program_invocation_name, filter.c_str(), "--gtest_brief=1", nullptr);
  CheckError(errno, "execl");
}

}  // namespace

void Channel::Meet() {
  Put('.');
  Get<char>();
}

void Channel::Connect(Endpoint& endpoint) {
  Put(endpoint.address());
  endpoint.Connect(Get<Address>());
  Meet();
}

void Channel::PutBytes(const void* data, size_t size) {
  Check(send(socket_.get(), data, size, MSG_NOSIGNAL) >= 0, "writing to the other process");
}

void Channel::GetBytes(void* data, size_t size) {
  if (!BecomesReadable(socket_.get()) ||
      recv(socket_.get(), data, size, 0) != static_cast<ssize_t>(size)) {
    throw std::runtime_error("the other process did not answer");
  }
}

Child::Child(const std::function<void(Channel&)>& body) {
  std::array<int, 2> ends = {};
  Check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  fflush(nullptr);
  pid_ = fork();
  Check(pid_ >= 0, "fork");
  socket_ = Fd(ends[pid_ == 0 ? 0 : 1]);
  close(ends[pid_ == 0 ? 1 : 0]);
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  RunAndExit([&] { body(*this); });
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::Stop() {
  Signal(SIGSTOP);
  Check(waitpid(pid_, nullptr, WUNTRACED) == pid_, "waitpid");
}

void Child::Signal(int signal) const { Check(pid_ != 0 && kill(pid_, signal) == 0, "kill"); }

int Child::Wait() {
  int status = 0;
  if (!Eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; })) {
    throw std::runtime_error("the child did not end");
  }
  pid_ = 0;
  return status;
}

int InFreshProcess(const std::function<void()>& body) {
  if (getenv(kFreshVariable) != nullptr) RunAndExit(body);
  return Child([](Channel&) { ExecCurrentTest(); }).Wait();
}

CapturedStderr::CapturedStderr()
    : original_(dup(STDERR_FILENO)), capture_(memfd_create("stderr", MFD_CLOEXEC)) {
  Check(dup2(capture_.get(), STDERR_FILENO) >= 0, "dup2");
}

CapturedStderr::~CapturedStderr() { dup2(original_.get(), STDERR_FILENO); }

std::string CapturedStderr::Text() const {
  return ReadFile("/proc/self/fd/" + std::to_string(capture_.get()));
}

}  // namespace urxe::test
