// TensorFlow's allocators and the calls that lead to them, by symbol interposition.
#include <array>

#include "libshim/base/guarded_call.h"
#include "libshim/loader/hook.h"
#include "libshim/loader/lookup.h"
#include "libshim/probes/bfc/bfc_pool.h"
#include "libshim/probes/tensorflow/purpose.h"
#include "libshim/probes/tensorflow/release.h"

namespace oomtape::shim {
namespace {

enum Symbol : std::size_t {
#define HOOK(id, handler, name) k_##id,
#define CALLED(id, name) k_##id,
#include "libshim/probes/tensorflow/symbols.inc"
  kSymbolCount
};

constexpr std::array<const char*, kSymbolCount> kSymbols = {
#define HOOK(id, handler, name) name,
#define CALLED(id, name) name,
#include "libshim/probes/tensorflow/symbols.inc"
};
static_assert(kSymbolCount <= Originals::kMostSymbols);

constinit Originals originals(kSymbols);

struct Method {
  Symbol symbol;
  Caller caller;
  Arguments words;

  [[nodiscard]] const void* self() const { return words.pointer<void>(0); }
  // These count from the first parameter.
  [[nodiscard]] Word argument(std::size_t index) const { return words[index + 1]; }
  [[nodiscard]] bool flag(std::size_t index) const { return words.flag(index + 1); }
  template <class T>
  [[nodiscard]] const T* pointer(std::size_t index) const {
    return words.pointer<T>(index + 1);
  }

  // An object's vtable tells which library it is from; a return address may be any caller's.
  [[nodiscard]] const Originals::Set& library() const {
    return originals.find(symbol, *words.pointer<const void*>(0));
  }
  [[nodiscard]] const Originals::Set& callers_library() const {
    return originals.find(symbol, reinterpret_cast<const void*>(caller.ip));
  }
  void* forward(const Originals::Set& library) const {
    return reinterpret_cast<void*>(words.pass_to(library.functions[symbol]));
  }
  // For at most five parameters.
  void* forward_short(const Originals::Set& library) const {
    return reinterpret_cast<void*>(words.pass_six_to(library.functions[symbol]));
  }
};

void* construct_as(const Method& method, std::size_t name_index, bool grows) {
  const Originals::Set& library = method.callers_library();
  // A std::string starts with its characters' address in both of libstdc++'s ABIs.
  const char* name = *method.pointer<const char*>(name_index);
  bfc_construct(method.self(), {name, method.argument(1), grows}, [&] { method.forward(library); });
  return nullptr;
}

// (sub-allocator, limit, allow_growth, name, ...)
void* construct(const Method& method) { return construct_as(method, 3, method.flag(2)); }

// (sub-allocator, limit, name, options), where allow_growth has always been the first option.
void* construct_with_options(const Method& method) {
  return construct_as(method, 2, *method.pointer<bool>(3));
}

void* destroy(const Method& method) {
  const Originals::Set& library = method.library();
  bfc_destroy(method.self(), [&] { method.forward(library); });
  return nullptr;
}

// (alignment, size, attributes)
void* allocate(const Method& method) {
  const Originals::Set& library = method.library();
  using AllocatedSize = std::size_t(const void*, const void*);
  const bool tsl = method.symbol == k_tsl_allocate;
  auto* allocated_size =
      library.get<AllocatedSize>(tsl ? k_tsl_allocated_size : k_tf_allocated_size);
  if (allocated_size == nullptr) {
    allocated_size = library.get<AllocatedSize>(k_tf_allocated_size_mutable);
  }
  const std::uint64_t size = method.argument(1);
  const Release* release = Release::get();
  if (release == nullptr) return method.forward(library);
  const void* attributes =
      method.symbol != k_tf_allocate_plainly ? method.pointer<void>(2) : nullptr;
  return bfc_allocate(
      {method.self(), size, method.caller, release->is_dispensable(attributes),
       [](FunctionRef<void(const BfcSettings&)> take) {
         Recorder::current()->tape.catalog.note(
             "This TensorFlow makes its BFC pools in an unknown way, so their names and limits "
             "are not recorded.");
         take({"bfc"});
       },
       [](Recorder& recorder, SiteParts& parts, Step& step) {
         describe_purpose(recorder, parts, step);
       },
       [&](const void* chunk) {
         return allocated_size != nullptr ? allocated_size(method.self(), chunk) : size;
       },
       /*options_checked=*/!tsl || release->checked()},
      [&] { return method.forward_short(library); });
}

// (alignment, size, dump_log_on_failure, ...)
void* attempt(const Method& method) {
  const Originals::Set& library = method.library();
  void* address =
      bfc_attempt(method.self(), method.flag(2), [&] { return method.forward_short(library); });
  if (address == nullptr) {
    bfc_annotate_refusal([](Recorder& recorder, SiteParts& parts, Step& step) {
      describe_purpose(recorder, parts, step, /*refused=*/true);
    });
  }
  return address;
}

void* deallocate(const Method& method) {
  const Originals::Set& library = method.library();
  bfc_free(method.self(), method.pointer<void>(0), [&] { method.forward_short(library); });
  return nullptr;
}

// The sub-allocator's (address, NUMA node or device, size).
void* add_region(const Method& method) {
  bfc_add_region(method.pointer<void>(0), method.argument(2));
  return method.forward(method.library());
}

void* remove_region(const Method& method) {
  bfc_remove_region(method.pointer<void>(0));
  return method.forward(method.library());
}

// Called only for a sub-allocator that coalesces.
void* extend_region(const Method& method) {
  bfc_regions_coalesce();
  return method.forward(method.callers_library());
}

// Forwards while a thread-local variable has another value.
template <class Value>
void* forward_with(const Method& method, const Originals::Set& library, const Value*& variable,
                   const Value* value) {
  const auto restore = [&variable, outer = std::exchange(variable, value)] { variable = outer; };
  void* result = guarded_call<void*>([&] { return method.forward(library); }, restore);
  restore();
  return result;
}

// (allocator, type, shape, ...)
void* construct_tensor(const Method& method) {
  const Originals::Set& library = method.callers_library();
  const NewTensor tensor{static_cast<std::uint32_t>(method.argument(1)), method.pointer<void>(2),
                         library.get<int(const void*)>(k_shape_rank),
                         library.get<std::int64_t(const void*, int)>(k_shape_extent)};
  return forward_with(method, library, tensorflow_calls.tensor, &tensor);
}

// It returns a Status through memory.
void* allocate_tensor(const Method& method) {
  return forward_with(method, method.callers_library(), tensorflow_calls.context,
                      method.words.pointer<void>(machine::kResultWords));
}

// An allocator that passes each request to the driver, whose hook records it.
void* allocate_directly(const Method& method) {
  const Originals::Set& library = method.library();
  Annotation annotation;
  if (Recorder* recorder = Recorder::enter()) {
    const KeepErrno keep;
    describe_purpose(*recorder, annotation.parts, annotation.step);
  }
  return forward_with(method, library, this_thread.annotation, &annotation);
}

}  // namespace

#define HOOK(id, handler, name)                                                          \
  OOMTAPE_HOOK(hook_##id, name) {                                                        \
    return reinterpret_cast<Word>(handler({k_##id, OOMTAPE_CALLER, OOMTAPE_ARGUMENTS})); \
  }
#define CALLED(id, name)
#include "libshim/probes/tensorflow/symbols.inc"

}  // namespace oomtape::shim
