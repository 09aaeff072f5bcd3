// Prints a file of the device, without a dynamic linker that could preload anything.
#include <array>
#include <cstdio>

int main() {
  FILE* file = std::fopen("/sys/class/infiniband/urxe0/node_type", "r");
  std::array<char, 16> line{};
  if (file == nullptr || std::fgets(line.data(), line.size(), file) == nullptr) return 1;
  std::fputs(line.data(), stdout);
}
