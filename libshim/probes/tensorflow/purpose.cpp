#include "libshim/probes/tensorflow/purpose.h"

#include <charconv>

#include "libshim/base/fingerprint.h"
#include "libshim/probes/tensorflow/release.h"

namespace oomtape::shim {
namespace {

// By DataType, in the words of TensorFlow's own messages.
// clang-format off
constexpr std::array<std::string_view, 34> kTypeNames = {
    "", "float", "double", "int32", "uint8", "int16", "int8", "string", "complex64", "int64", "bool",
    "qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16", "complex128", "half",
    "resource", "variant", "uint32", "uint64", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz",
    "float8_e4m3b11fnuz", "float8_e5m2fnuz", "int4", "uint4", "int2", "uint2", "float4_e2m1fn"};
// clang-format on

constexpr int kHighestRank = 16;
// Half of what the catalog takes.
constexpr std::uint32_t kMostTexts = Catalog::kMostTexts / 2;
constexpr std::uint32_t kMostSites = 1 << 17;

constexpr int kIdBits = 20;
constexpr std::uint64_t kIdMask = (1 << kIdBits) - 1;
constexpr std::uint64_t kKnown = std::uint64_t{1} << 3 * kIdBits;  // also with no id at all
static_assert(Catalog::kMostTexts <= kIdMask);

using Shape = std::optional<std::span<const std::uint64_t>>;

Shape read_shape(const NewTensor& tensor, std::span<std::uint64_t, kHighestRank> extents) {
  const int rank =
      tensor.rank != nullptr && tensor.extent != nullptr ? tensor.rank(tensor.shape) : -1;
  if (rank < 0 || rank > kHighestRank) return {};
  for (int i = 0; i < rank; ++i) extents[i] = tensor.extent(tensor.shape, i);
  return extents.first(rank);
}

struct Purposes {
  explicit Purposes(Recorder& recorder) : catalog(recorder.tape.catalog), release(Release::get()) {
    if (release != nullptr) release->announce(catalog);
  }

  // Of what is seen again and again, with no text formatted or looked up.
  SiteParts parts_of(std::string_view op, std::uint32_t dtype, const Shape& shape) {
    Fingerprint print;
    print.add(op.size() << 32 | dtype, shape ? shape->size() + 1 : 0);
    print.add(op);
    for (const std::uint64_t extent : shape.value_or(Shape::value_type())) print.add(extent, 0);
    if (const std::uint64_t ids = known.find(print.value())) {
      const auto id = [&](int place) {
        return static_cast<TextId>(ids >> place * kIdBits & kIdMask);
      };
      return {.op = id(0), .shape = id(1), .dtype = id(2)};
    }
    return learn(print.value(), op, dtype < kTypeNames.size() ? kTypeNames[dtype] : "", shape);
  }

  [[gnu::noinline]] SiteParts learn(std::uint64_t fingerprint, std::string_view op,
                                    std::string_view type, const Shape& shape) {
    const SiteParts parts{.op = catalog.text(op),
                          .shape = shape ? shape_text(*shape) : TextId{},
                          .dtype = catalog.text(type)};
    // What did not fit in the catalog is counted each time.
    if (op.empty() || parts.op != TextId{}) {
      const auto bits = [](TextId id, int place) {
        return std::uint64_t{raw(id)} << place * kIdBits;
      };
      known.put(fingerprint,
                kKnown | bits(parts.op, 0) | bits(parts.shape, 1) | bits(parts.dtype, 2));
    }
    return parts;
  }

  TextId shape_text(std::span<const std::uint64_t> extents) {
    std::array<char, 2 + kHighestRank * sizeof "18446744073709551615"> text;
    char* end = text.data();
    *end++ = '[';
    for (const std::uint64_t& extent : extents) {
      if (&extent != extents.data()) *end++ = ',';
      end = std::to_chars(end, text.end() - 1, extent).ptr;
    }
    *end++ = ']';
    const TextId id = catalog.text({text.data(), end});
    if (raw(id) > newest_shape.load(std::memory_order_relaxed)) check_room(id);
    return id;
  }

  // Ids count up, so a new one tells how full its table is.
  void check_room(TextId shape) {
    newest_shape = raw(shape);
    if (rationed || (raw(shape) < kMostTexts && raw(catalog.site({.shape = shape})) < kMostSites)) {
      return;
    }
    rationed = true;
    catalog.note("The job has too many different shapes, so later chunks have none.");
  }

  Catalog& catalog;
  const Release* release;
  FingerprintTable known;  // the ids of an op, a shape and a type
  std::atomic<std::uint32_t> newest_shape = 0;
  std::atomic<bool> rationed = false;
};

constinit PerTape<Purposes> per_tape;

}  // namespace

[[gnu::noinline]] void describe_purpose(Recorder& recorder, SiteParts& parts, Step& step,
                                        bool refused) {
  Purposes* purposes = per_tape.get(recorder);
  if (purposes == nullptr || purposes->release == nullptr) return;
  const RunningOp op = purposes->release->running_op(purposes->catalog, tensorflow_calls.context);
  step = op.step;
  const NewTensor* tensor = tensorflow_calls.tensor;
  std::array<std::uint64_t, kHighestRank> extents;
  const bool shaped = tensor != nullptr && (refused || !purposes->rationed);
  parts = purposes->parts_of(op.name, tensor != nullptr ? tensor->dtype : 0,
                             shaped ? read_shape(*tensor, extents) : Shape());
}

}  // namespace oomtape::shim
