#include "libshim/stacks/interrupted_stack.h"

#include <libunwind.h>

#include <array>
#include <atomic>
#include <cstring>

#include "libshim/base/pages.h"
#include "libshim/loader/lookup.h"
#include "libshim/loader/modules.h"

namespace oomtape::shim {
namespace {

constexpr std::uintptr_t kPage = 4096;

struct RemoteLibunwind {
  explicit RemoteLibunwind(void* handle) : library(handle) {}

  void* library;
  OOMTAPE_LIBRARY_FUNCTION(create_space, unw_create_addr_space);
  OOMTAPE_LIBRARY_FUNCTION(init, unw_init_remote);
  OOMTAPE_LIBRARY_FUNCTION(step, unw_step);
  OOMTAPE_LIBRARY_FUNCTION(get_register, unw_get_reg);
  // Exported for perf and libunwind-ptrace, but in no installed header.
  using Search = int(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int, void*);
  Search* search_table = lookup<Search>(library, "_U" OOMTAPE_MACHINE "_dwarf_search_unwind_table");
  unw_addr_space_t space = nullptr;  // it has no cache, and so no lock
};

std::atomic<const RemoteLibunwind*> loaded = nullptr;

// What libunwind hands back to the functions below.
struct Walk {
  const RemoteLibunwind& library;
  mcontext_t registers;
  std::array<std::uintptr_t, 16> readable_pages{};
  LoadedModule module;

  bool read(std::uintptr_t address, void* out, std::size_t size) {
    if (address + size < address) return false;
    for (std::uintptr_t page = address / kPage; page <= (address + size - 1) / kPage; ++page) {
      std::uintptr_t& known = readable_pages[page % readable_pages.size()];
      if (page == 0 || (known != page && !is_readable(page * kPage))) return false;
      known = page;
    }
    std::memcpy(out, reinterpret_cast<const void*>(address), size);
    return true;
  }

  bool find_module(std::uintptr_t ip) {
    if (ip < module.begin || ip >= module.end) {
      module = module_at_unlocked(ip).value_or(LoadedModule{});
    }
    return module.end != 0;
  }
};

int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t* procedure, int need_info,
                   void* argument) {
  // .eh_frame_hdr as every linker writes it: 4-byte numbers, and offsets from its own start.
  constexpr std::uint32_t kUsualEncodings = 0x3b'03'1b'01;
  struct {
    std::uint32_t encodings, frames, count;
  } header{};
  Walk& walk = *static_cast<Walk*>(argument);
  if (!walk.find_module(ip) || !walk.read(walk.module.unwind_table, &header, sizeof header) ||
      header.encodings != kUsualEncodings) {
    return -UNW_ENOINFO;
  }
  unw_dyn_info_t table{};
  table.start_ip = walk.module.begin;
  table.end_ip = walk.module.end;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = walk.module.unwind_table;
  table.u.rti.table_data = walk.module.unwind_table + sizeof header;
  table.u.rti.table_len = header.count;
  return walk.library.search_table(space, ip, &table, procedure, need_info, argument);
}

int read_memory(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
                void* walk) {
  return write == 0 && static_cast<Walk*>(walk)->read(address, value, sizeof *value) ? 0
                                                                                     : -UNW_EINVAL;
}

int read_register(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write,
                  void* walk) {
  const auto found = machine::dwarf_register(static_cast<Walk*>(walk)->registers, number);
  if (write != 0 || !found) return -UNW_EBADREG;
  *value = *found;
  return 0;
}

bool is_signal_return(Walk& walk, std::uintptr_t ip) {
  std::uint64_t code = 0;
  return walk.read(ip, &code, sizeof code) && code == machine::kSignalReturn;
}

// Adds the callers of walk.registers up to the next signal's frame. If there is one, it leaves the
// registers that that signal interrupted, and returns true.
bool add_callers(Walk& walk, std::span<InterruptedFrame> out, std::size_t& count) {
  // After a call through a wild pointer, only the return address shows the way.
  if (!is_readable(machine::ip_of(walk.registers))) {
    const auto read = [&](auto... arguments) { return walk.read(arguments...); };
    if (count == out.size() || !machine::undo_call(walk.registers, read)) return false;
    out[count++] = innermost_frame(walk.registers);
  }
  unw_cursor_t cursor;
  if (walk.library.init(&cursor, walk.library.space, &walk) != 0) return false;
  while (count < out.size() && walk.library.step(&cursor) > 0) {
    InterruptedFrame& frame = out[count++];
    walk.library.get_register(&cursor, UNW_REG_IP, &frame.ip);
    walk.library.get_register(&cursor, UNW_REG_SP, &frame.sp);
    if (is_signal_return(walk, frame.ip)) {
      return walk.read(frame.sp + machine::kContextAtReturn + offsetof(ucontext_t, uc_mcontext),
                       &walk.registers, sizeof walk.registers);
    }
  }
  return false;
}

}  // namespace

void load_interrupted_unwinder() {
  void* handle = open_bundled("libunwind-" OOMTAPE_MACHINE ".so.8");
  auto* library = handle != nullptr ? make_lasting<RemoteLibunwind>(handle) : nullptr;
  if (library == nullptr || library->create_space == nullptr || library->search_table == nullptr) {
    return;
  }
  unw_accessors_t accessors{};
  accessors.find_proc_info = find_procedure;
  accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
    return -UNW_ENOINFO;
  };
  accessors.access_mem = read_memory;
  accessors.access_reg = read_register;
  library->space = library->create_space(&accessors, 0);
  if (library->space != nullptr) loaded = library;
}

std::size_t unwind_interrupted(const ucontext_t& context, std::span<InterruptedFrame> out) {
  std::size_t count = 0;
  out[count++] = innermost_frame(context.uc_mcontext);
  const RemoteLibunwind* library = loaded;
  if (library == nullptr) return count;
  Walk walk{*library, context.uc_mcontext};
  while (add_callers(walk, out, count) && count < out.size()) {
    out[count++] = innermost_frame(walk.registers);
  }
  return count;
}

}  // namespace oomtape::shim
