#include "emulator/os/result.h"

#include <cerrno>
#include <system_error>

namespace urxe {

tl::unexpected<Refusal> Cannot(std::string_view action) {
  const int error = errno;
  return Refuse(error, "cannot {}: {}", action, std::generic_category().message(error));
}

}  // namespace urxe
