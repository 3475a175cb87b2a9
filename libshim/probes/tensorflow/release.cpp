#include "libshim/probes/tensorflow/release.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>

#include "libshim/loader/lookup.h"
#include "libshim/loader/modules.h"

namespace oomtape::shim {

// Offsets are in words.
struct Release::Layout {
  enum Source {
    kContext,         // OpKernelContext has Params*, which has the step at 0 and an OpKernel*
    kAnnotation,      // a thread-local MemoryDebugAnnotation: {const char* op, step, ...}
    kViewAnnotation,  // {string_view op, step, ...}; libstdc++ puts a view's length first
  };
  int since;  // 100 * major + minor
  Source source;
  bool flag_means_retry;  // AllocationAttributes start with retry_on_failure, or its opposite
  int parameters_offset = 0;
  int kernel_offset = 0;
};

namespace {

using Layout = Release::Layout;
using Word = std::uintptr_t;

constexpr int kNewestChecked = 222;
constexpr std::array<Layout, 8> kLayouts = {{
    {220, Layout::kViewAnnotation, true},
    {204, Layout::kAnnotation, true},
    {203, Layout::kAnnotation, false},
    {201, Layout::kContext, false, 2, 2},
    {200, Layout::kContext, false, 2, 1},
    {115, Layout::kContext, false, 2, 2},
    {114, Layout::kContext, false, 2, 1},
    {113, Layout::kContext, false, 1, 1},
}};

constexpr std::array kLibraries = {"/_pywrap_tensorflow_internal.", "/libtensorflow_cc.",
                                   "/libtensorflow.", "/libtensorflow_framework."};
static_assert(kLibraries.size() + 1 == Release::kMostScopes);

// The variable itself is exported up to 2.6, and later a function that gives it.
constexpr const char* kAnnotationVariable =
    "_ZN10tensorflow27ScopedMemoryDebugAnnotation11annotation_E";
constexpr std::array kAnnotationGetters = {
    "_ZN3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv",
    "_ZN10tensorflow8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv"};
constexpr std::array kKernelNames = {"_ZNK10tensorflow8OpKernel4nameEv",
                                     "_ZNK10tensorflow8OpKernel4nameB5cxx11Ev"};

constexpr int kMostKernelsMissed = 64;

// This thread's copies of the annotation. A library may have one that nothing uses.
struct Annotations {
  bool found = false;
  std::array<const Word*, Release::kMostScopes> copies{};
};
constinit thread_local Annotations annotations;

const Layout* layout_of(std::string_view version) {
  const auto major = leading_number(take_until(version, '.'));
  const auto minor = leading_number(version);
  if (!major || !minor || *major > 9 || *minor > 99) return nullptr;
  const auto number = static_cast<int>(100 * *major + *minor);
  const auto* layout = std::ranges::find_if(kLayouts, [&](auto& l) { return l.since <= number; });
  return layout != kLayouts.end() && number <= kNewestChecked ? layout : nullptr;
}

// 0 is an op outside of any graph, and -1 to -6 are marks for work such as constant folding.
Step step_of(Word id) {
  const auto step = static_cast<std::int64_t>(id);
  return step > 0 || step < -6 ? Step(step) : std::nullopt;
}

Word word_at(Word address, std::ptrdiff_t offset) {
  return reinterpret_cast<const Word*>(address)[offset];
}

// 0 where there is nothing to read.
Word cautious_word_at(Word address, std::ptrdiff_t offset) {
  const Word place = address + offset * sizeof(Word);
  return address != 0 && place % sizeof(Word) == 0 && is_readable(place) ? word_at(place, 0) : 0;
}

// By its type_info, and those of its bases.
bool is_op_kernel(Word object) {
  constexpr std::string_view kName = "N10tensorflow8OpKernelE";
  Word type = cautious_word_at(cautious_word_at(object, 0), -1);
  for (int depth = 0; depth < 8 && type != 0; ++depth, type = cautious_word_at(type, 2)) {
    const Word name = cautious_word_at(type, 1);
    if (name != 0 && is_readable(name) && is_readable(name + kName.size()) &&
        std::memcmp(reinterpret_cast<const char*>(name), kName.data(), kName.size()) == 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

const Release* Release::get() {
  static constinit std::atomic<const Release*> found = nullptr;
  const Release* release = found.load(std::memory_order_acquire);
  if (release != nullptr) return release;
  const KeepErrno keep;
  auto* fresh = make_lasting<Release>();
  if (fresh == nullptr) return nullptr;
  fresh->find();
  return found.compare_exchange_strong(release, fresh) ? fresh : release;
}

[[gnu::noinline]] void Release::find() {
  for (std::size_t i = 0; i < kLibraries.size(); ++i) {
    const auto module = find_module(
        [&](const LoadedModule& one) { return std::strstr(one.name, kLibraries[i]) != nullptr; });
    if (void* library = module ? open_loaded(module->name) : nullptr) scopes_[i] = library;
  }
  scopes_.back() = RTLD_DEFAULT;

  for (std::size_t i = 0; i < scopes_.size(); ++i) {
    if (!scopes_[i]) continue;
    const auto look_up = [&]<class Function>(Function*& function, const auto& names) {
      for (const char* name : names) {
        if (function == nullptr) function = lookup<Function>(*scopes_[i], name);
      }
    };
    look_up(annotation_getters_[i], kAnnotationGetters);
    look_up(kernel_name_, kKernelNames);
    auto* version =
        version_[0] == '\0' ? lookup<const char*()>(*scopes_[i], "TF_Version") : nullptr;
    if (version != nullptr) std::snprintf(version_.data(), version_.size(), "%s", version());
  }
  layout_ = layout_of(version_.data());
}

void Release::announce(Catalog& catalog) const {
  const char* version = version_.data();
  if (version[0] == '\0') {
    return catalog.note(
        "A BFC pool is in a library that gives no TensorFlow version, so its ops and steps are not "
        "recorded.");
  }
  catalog.append(Message()
                     .bytes(wire::Framework::name, "tensorflow")
                     .bytes(wire::Framework::version, version)
                     .wrap(wire::Records::framework));
  if (!checked()) {
    catalog.note(
        "This oomtape has been checked on TensorFlow 1.13 to %d.%d, so it records no ops or steps "
        "of %s.",
        kNewestChecked / 100, kNewestChecked % 100, version);
  } else if (layout_->source == Layout::kContext && kernel_name_ == nullptr) {
    catalog.note("TensorFlow %s does not tell which op allocates, so ops are not recorded.",
                 version);
  }
}

std::optional<bool> Release::is_dispensable(const void* attributes) const {
  if (!checked()) return {};
  return attributes != nullptr &&
         *static_cast<const bool*>(attributes) != layout_->flag_means_retry;
}

RunningOp Release::running_op(Catalog& catalog, const void* context) const {
  if (!checked()) return {};
  if (layout_->source != Layout::kContext) return annotated_op();
  return context != nullptr ? op_of_context(catalog, context) : RunningOp{};
}

RunningOp Release::annotated_op() const {
  if (!std::exchange(annotations.found, true)) {
    const bool has_getter = std::ranges::any_of(annotation_getters_, std::identity());
    auto* end = annotations.copies.begin();
    for (std::size_t i = 0; i < scopes_.size(); ++i) {
      const void* copy = annotation_getters_[i] != nullptr ? annotation_getters_[i]() : nullptr;
      if (!has_getter && scopes_[i]) copy = lookup_address(*scopes_[i], kAnnotationVariable);
      if (copy != nullptr && std::find(annotations.copies.begin(), end, copy) == end) {
        *end++ = static_cast<const Word*>(copy);
      }
    }
  }
  const bool view = layout_->source == Layout::kViewAnnotation;
  for (const Word* copy : annotations.copies) {
    if (copy == nullptr) break;
    const auto* name = reinterpret_cast<const char*>(copy[view ? 1 : 0]);
    if (name == nullptr) continue;
    return {{name, view ? copy[0] : std::strlen(name)}, step_of(copy[view ? 2 : 1])};
  }
  return {};
}

// Vendors' builds of these versions add members to Params, so the offset has to prove itself once.
RunningOp Release::op_of_context(Catalog& catalog, const void* context) const {
  const auto address = reinterpret_cast<Word>(context);
  if (!kernel_seen_.load(std::memory_order_relaxed)) {
    if (kernels_missed_ >= kMostKernelsMissed) return {};
    const Word parameters = cautious_word_at(address, layout_->parameters_offset);
    if (!is_op_kernel(cautious_word_at(parameters, layout_->kernel_offset))) {
      if (kernels_missed_++ == 0) {
        catalog.note(
            "This build of TensorFlow %s keeps its ops in an unknown way, so they may be "
            "missing, and their steps too.",
            version_.data());
      }
      return {};
    }
    kernel_seen_ = true;
  }
  const Word parameters = word_at(address, layout_->parameters_offset);
  const auto* kernel = reinterpret_cast<const void*>(word_at(parameters, layout_->kernel_offset));
  // A std::string starts with its characters' address in both of libstdc++'s ABIs.
  return {kernel != nullptr && kernel_name_ != nullptr ? *kernel_name_(kernel) : "",
          step_of(word_at(parameters, 0))};
}

}  // namespace oomtape::shim
