#include "tools/commands/cluster/sockets.h"

#include <sched.h>
#include <unistd.h>

#include <fstream>

#include <fmt/ranges.h>

#include "emulator/kernel/sysfs/files.h"
#include "tools/lib/launch/pci.h"

namespace urxe::cluster {
namespace {

using kernel::Files;
using launch::CpuList;
using launch::CpuMask;

void AddCpus(Files& files, const std::string& stem, std::span<const int> cpus) {
  files[stem] = CpuMask(cpus);
  files[stem + "_list"] = CpuList(cpus);
}

// The real ones, but the last level is its socket's and the others its own.
void AddCaches(Files& files, int cpu, std::span<const int> of_socket) {
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("cpu/cpu{}/cache/index{}/", cpu, index);
    for (const char* name : {"level", "type", "size", "coherency_line_size", "number_of_sets",
                             "ways_of_associativity", "physical_line_partition"}) {
      std::ifstream real("/sys/devices/system/" + folder + name);
      if (std::string line; std::getline(real, line)) files[folder + name] = line;
    }
    if (!files.contains(folder + "level")) return;
    const auto sharing = files[folder + "level"] >= "3" ? of_socket : std::span(&cpu, 1);
    files[folder + "shared_cpu_map"] = CpuMask(sharing);
    files[folder + "shared_cpu_list"] = CpuList(sharing);
  }
}

void AddNode(Files& files, unsigned node, unsigned nodes, std::span<const int> cpus) {
  const std::string folder = fmt::format("node/node{}/", node);
  std::vector<int> distances(nodes, 21);
  distances[node] = 10;
  const auto kibibytes = [&](int pages) { return sysconf(pages) * getpagesize() / 1024 / nodes; };
  files[folder + "cpumap"] = CpuMask(cpus);
  files[folder + "cpulist"] = CpuList(cpus);
  files[folder + "distance"] = fmt::format("{}", fmt::join(distances, " "));
  files[folder + "meminfo"] =
      fmt::format("Node {0} MemTotal: {1:14} kB\nNode {0} MemFree: {2:15} kB", node,
                  kibibytes(_SC_PHYS_PAGES), kibibytes(_SC_AVPHYS_PAGES));
}

}  // namespace

Result<> WriteSockets(const std::string& system, unsigned sockets) {
  const std::vector<std::vector<int>> by_socket = launch::CpusBySocket(sockets);
  const std::vector<int> all = launch::CpusBySocket(1).front();
  Files files = {{"cpu/online", CpuList(all)}, {"cpu/kernel_max", std::to_string(CPU_SETSIZE - 1)}};
  for (const char* name : {"cpu/possible", "cpu/present"})
    files[name] = fmt::format("0-{}", all.back());
  for (const char* name : {"online", "possible", "has_cpu", "has_memory", "has_normal_memory"})
    files[fmt::format("node/{}", name)] = fmt::format("0-{}", sockets - 1);
  for (unsigned socket = 0; socket < sockets; ++socket) {
    const std::vector<int>& cpus = by_socket[socket];
    AddNode(files, socket, sockets, cpus);
    for (const int& cpu : cpus) {
      const std::string topology = fmt::format("cpu/cpu{}/topology/", cpu);
      files[topology + "physical_package_id"] = std::to_string(socket);
      files[topology + "core_id"] = std::to_string(&cpu - cpus.data());
      for (const char* stem : {"core_siblings", "package_cpus"})
        AddCpus(files, topology + stem, cpus);
      for (const char* stem : {"thread_siblings", "core_cpus"})
        AddCpus(files, topology + stem, {&cpu, 1});
      AddCaches(files, cpu, cpus);
      const std::string own = fmt::format("{}/cpu/cpu{}", system, cpu);
      const std::string node = fmt::format("{}/node/node{}", system, socket);
      auto linked = kernel::LinkTo(fmt::format("{}/node{}", own, socket), node).and_then([&] {
        return kernel::LinkTo(fmt::format("{}/cpu{}", node, cpu), own);
      });
      if (!linked) return linked;
    }
  }
  return kernel::WriteFiles(system + "/", files);
}

}  // namespace urxe::cluster
