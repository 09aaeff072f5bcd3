#pragma once

#include <filesystem>
#include <string>

namespace urxe::launch {

// The parts of urxe, found from the place of its program.
struct Installation {
  static Installation Here() {
    return {std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "lib/urxe"};
  }

  static constexpr const char* kPreload = "liburxe-preload.so";
  static constexpr const char* kCheckPreload = "liburxe-check.so";
  static constexpr const char* kProvider = "liburxe-provider.so";

  std::string Broker() const { return libraries / "urxe-broker"; }
  std::string Conform() const { return libraries / "urxe-conform"; }
  std::string Decoder() const { return libraries / "urxe-decode"; }
  std::string Demo() const { return libraries / "urxe-demo"; }
  std::string Suppressions() const { return libraries / "suppressions.toml"; }
  std::string Symbolizer() const { return libraries / "urxe-symbolize"; }

  std::filesystem::path libraries;
};

}  // namespace urxe::launch
