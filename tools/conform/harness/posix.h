// Descriptors, errno and waiting. The harness reports a failed set-up step by throwing, which
// GoogleTest turns into a failure of the current test.
#pragma once

#include <cerrno>
#include <functional>
#include <string>
#include <utility>

namespace urxe::test {

// Throws unless `error`, an errno value, is 0.
void CheckError(int error, const char* what);

// Throws errno unless `succeeded`.
void Check(bool succeeded, const char* what);

template <typename T>
T* CheckCreated(T* object, const char* what) {
  Check(object != nullptr, what);
  return object;
}

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd);  // Throws errno if `fd` is negative.
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

std::string ReadFile(const std::string& path);
void SetNonBlocking(int fd);
bool IsReadable(int fd);

// These wait until a deadline that only a broken device reaches, and return false then.
[[nodiscard]] bool BecomesReadable(int fd);
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

}  // namespace urxe::test
