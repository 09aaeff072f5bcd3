#include "emulator/preload/deep_binding.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

namespace urxe::preload {
namespace {

// Before glibc 2.34, the last two have some of the functions.
constexpr auto kParts =
    std::to_array<std::string_view>({"libc.so.6", "libpthread.so.0", "libdl.so.2"});

// UCX looks these up in order to patch glibc's code, and must go on finding that.
constexpr auto kLeftAlone =
    std::to_array<std::string_view>({"brk", "free", "madvise", "mmap", "mmap64", "mremap", "munmap",
                                     "realloc", "sbrk", "shmat", "shmdt"});

Dl_info ModuleWith(const void* address) {
  Dl_info module{.dli_fname = ""};
  dladdr(address, &module);
  return module;
}

bool IsOfGlibc(const char* path) { return std::ranges::count(kParts, basename(path)) != 0; }

// The last chain of a DT_GNU_HASH table ends with the last symbol.
size_t CountSymbols(const uint32_t* table) {
  const std::span buckets(table + 4 + table[2] * (sizeof(ElfW(Addr)) / 4), table[0]);
  const uint32_t* chains = buckets.data() + buckets.size() - table[1];
  size_t last = std::ranges::max(buckets);
  while ((chains[last] & 1) == 0) ++last;
  return last + 1;
}

struct Part {
  ElfW(Addr) base;
  std::span<const ElfW(Phdr)> segments;
};

// `obstacle` gets the path of a library that is in the way.
void Redirect(const Part& part, void* hooks, const char*& obstacle) {
  const auto dynamic = std::ranges::find(part.segments, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  // The dynamic linker has made these addresses absolute.
  const auto address_of = [&](ElfW(Sxword) tag) {
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(part.base + dynamic->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_ptr : 0;
  };
  if (address_of(DT_GNU_HASH) == 0) return;
  const std::span symbols(reinterpret_cast<ElfW(Sym)*>(address_of(DT_SYMTAB)),
                          CountSymbols(reinterpret_cast<const uint32_t*>(address_of(DT_GNU_HASH))));
  const auto* names = reinterpret_cast<const char*>(address_of(DT_STRTAB));

  // They are in the first segment, which may have the code too.
  const auto first = std::ranges::find(part.segments, PT_LOAD, &ElfW(Phdr)::p_type);
  const int access = PROT_READ | ((first->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  void* start = reinterpret_cast<void*>(part.base + first->p_vaddr);
  if (mprotect(start, first->p_memsz, access | PROT_WRITE) != 0) return;
  const void* ours = ModuleWith(reinterpret_cast<void*>(RedirectGlibcSymbols)).dli_fbase;
  for (ElfW(Sym) & symbol : symbols) {
    const char* name = names + symbol.st_name;
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
        std::ranges::count(kLeftAlone, name) != 0)
      continue;
    void* hook = dlsym(hooks, name);
    const auto real = part.base + symbol.st_value;
    if (hook == nullptr || hook == reinterpret_cast<void*>(real) ||
        ModuleWith(hook).dli_fbase != ours)
      continue;
    // Another library between us and glibc could then take the hook for the real function.
    const void* next = dlsym(RTLD_NEXT, name);
    if (next == nullptr || next == hook || IsOfGlibc(ModuleWith(next).dli_fname)) {
      symbol.st_value = reinterpret_cast<ElfW(Addr)>(hook) - part.base;
    } else {
      obstacle = ModuleWith(next).dli_fname;
    }
  }
  mprotect(start, first->p_memsz, access);
}

}  // namespace

const char* RedirectGlibcSymbols() {
  struct Found {
    std::array<Part, kParts.size()> parts;
    size_t count;
  } found{};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* context) {
        auto& [parts, count] = *static_cast<Found*>(context);
        if (IsOfGlibc(module->dlpi_name) && count < parts.size())
          parts[count++] = {module->dlpi_addr, {module->dlpi_phdr, module->dlpi_phnum}};
        return 0;
      },
      &found);
  void* hooks = dlopen(ModuleWith(reinterpret_cast<void*>(RedirectGlibcSymbols)).dli_fname,
                       RTLD_LAZY | RTLD_NOLOAD);
  const char* obstacle = nullptr;
  for (size_t i = 0; hooks != nullptr && i < found.count; ++i)
    Redirect(found.parts[i], hooks, obstacle);
  dlerror();
  return obstacle;
}

}  // namespace urxe::preload
