// Turns addresses in a job's binaries into frames: from symbols that were kept, else from the file.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "analyzer/model/site.h"

namespace oomtape {

class Binary;

// A binary as it was when the job ran.
struct ModuleFile {
  std::string path;
  std::string build_id;  // raw bytes
  Bytes size = 0;        // where it has no build id

  auto operator<=>(const ModuleFile&) const = default;
};

// Offsets are addresses as the file has them. For a caller, give one inside the call: the return
// address less one. It opens each binary at most once, for all processes, and is thread-safe.
class Symbolizer {
 public:
  struct Named {
    // At least one: what was inlined there, innermost first, and then the function itself.
    Frames frames;
    std::string_view problem;  // why they have no names, as a sentence
  };

  Symbolizer();
  ~Symbolizer();

  // Lasts as long as this does.
  const Named& name(const ModuleFile& file, Address offset);
  // Adds frames that were resolved elsewhere. `frames` is not empty.
  void remember(const ModuleFile& file, Address offset, Frames frames);

 private:
  struct Module {
    std::mutex mutex;
    std::unique_ptr<Binary> binary;
    std::unordered_map<Address, Named> calls;
  };

  Module& module_of(const ModuleFile& file);

  std::mutex mutex_;
  std::map<ModuleFile, Module> modules_;
};

}  // namespace oomtape
