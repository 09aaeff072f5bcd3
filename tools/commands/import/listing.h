// Finds the output of ibv_devinfo in whatever was pasted.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace urxe::importer {

// What follows a label such as "max_qp:".
struct Field {
  // What is known about where it stops.
  enum class End {
    kClosed,  // More of the listing follows.
    kOpen,    // Nothing of the listing does, so it may have been cut.
    kCut,     // The input stops within its first word.
  };

  bool Has(std::string_view word) const;
  std::string_view Value() const { return words.empty() ? std::string_view() : words.front(); }

  int line;
  // Up to the next label, across lines. They are printable ASCII without quotes or backslashes.
  std::vector<std::string> words;
  End end = End::kOpen;
};

struct Fields {
  const Field* Find(std::string_view label) const;
  std::string_view Value(std::string_view label) const;          // Empty if there is none.
  std::optional<uint64_t> Number(std::string_view label) const;  // Unless it is cut.

  std::map<std::string, Field, std::less<>> by_label;
};

struct ListedPort : Fields {
  bool Active() const { return Value("state") == "PORT_ACTIVE"; }

  std::vector<Field> gids;
};

struct ListedDevice : Fields {
  std::string_view Name() const { return Value("hca_id"); }
  bool Verbose() const;

  std::vector<ListedPort> ports;
};

// Empty if the text is no listing.
std::vector<ListedDevice> FindDevices(std::string_view text);

}  // namespace urxe::importer
