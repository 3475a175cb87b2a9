#include "libshim/probes/driver/devices.h"

#include <algorithm>

#include "libshim/probes/driver/driver_pools.h"
#include "libshim/probes/driver/nvml.h"

namespace oomtape::shim {
namespace {

namespace field = wire::DeviceSample;

constexpr std::uint64_t kShortestInterval = 1'000'000;  // microseconds
constexpr std::uint64_t kLongestInterval = 30'000'000;

// While any thread captures a stream, the driver may end the capture over a call that it thinks
// unsafe, unless the calling thread is in relaxed mode.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver)
      : driver_(driver), changed_(driver.exchange_capture_mode(&mode_)) {}
  ~RelaxedCapture() {
    if (changed_) driver_.exchange_capture_mode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_;
  int mode_ = cu::kCaptureRelaxed;
  bool changed_;
};

// NVML would answer for the whole board, whose other instances take nothing from this one.
bool is_mig_instance(const Driver& driver, int device) {
  cu::Uuid board{};
  cu::Uuid instance{};
  return driver.board_uuid(&board, device) && driver.instance_uuid(&instance, device) &&
         board != instance;
}

}  // namespace

[[gnu::noinline]] void Devices::describe_identity(int device) {
  if (states_[device].introduced.exchange(true)) return;
  const Driver& driver = *Driver::get();
  Message entry;
  entry.number(wire::Device::ordinal, device);
  if (cu::Uuid uuid{}; driver.instance_uuid(&uuid, device) || driver.board_uuid(&uuid, device)) {
    entry.bytes(wire::Device::uuid, {uuid.data(), uuid.size()});
  }
  if (std::array<char, 128> name{}; driver.device_name(name.data(), 127, device)) {
    entry.bytes(wire::Device::name, name.data());
  }
  if (int count = 0; driver.device_count(&count)) entry.number(wire::Device::visible, count);
  pools_.recorder.tape.catalog.append(entry.wrap(wire::Records::devices));
}

bool Devices::keep_context(int device, cu::Word context) {
  introduce(device);
  return is_valid(device) && states_[device].context.exchange(context) != context;
}

void Devices::remove_context(cu::Word context) {
  const Lock lock(mutex_);
  for (State& state : states_) {
    cu::Word expected = context;
    state.context.compare_exchange_strong(expected, 0);
  }
}

std::optional<Place> Devices::stream_pool_place(cu::Word pool) const {
  for (const StreamPool& known : std::span(stream_pools_.data(), stream_pool_count_)) {
    if (known.handle == pool && pool != 0) return known.place.load();
  }
  return {};
}

void Devices::add_stream_pool(cu::Word pool, Place place) {
  if (pool == 0 || stream_pool_place(pool)) return;
  const Lock lock(mutex_);
  if (stream_pool_place(pool)) return;
  for (std::size_t i = 0; i < stream_pools_.size(); ++i) {
    if (stream_pools_[i].handle != 0) continue;
    stream_pools_[i].place = place;
    stream_pools_[i].handle = pool;
    stream_pool_count_ = std::max(stream_pool_count_.load(), i + 1);
    return;
  }
  pools_.recorder.tape.catalog.note("The reserves of some stream-ordered pools are not counted.");
}

void Devices::remove_stream_pool(cu::Word pool) {
  const Lock lock(mutex_);
  for (StreamPool& known : stream_pools_) {
    if (known.handle == pool) known.handle = 0;
  }
}

void Devices::sample_if_graphs_changed(int device) {
  std::uint64_t reserved = 0;
  if (is_valid(device) && Driver::get()->graph_attribute(device, cu::kGraphReserved, &reserved) &&
      states_[device].graph_reserved.exchange(reserved) != reserved) {
    graphs_allocate = true;
    sample(device);
  }
}

[[gnu::noinline]] void Devices::sample_and_rearm(int device, std::uint64_t now) {
  std::uint64_t due = states_[device].next_sample;
  const std::uint64_t next = now + std::clamp(now / 16, kShortestInterval, kLongestInterval);
  if (now >= due && states_[device].next_sample.compare_exchange_strong(due, next)) sample(device);
}

void Devices::sample(int device) {
  if (!is_valid(device)) return;
  Message fields;
  measure(device, fields, /*with_users=*/false);
  pools_.recorder.tape.samples.append(fields.wrap(wire::Records::device_samples));
}

void Devices::describe_at_refusal(int device, Message& refusal, bool with_users) {
  if (!is_valid(device)) return;
  Message fields;
  measure(device, fields, with_users);
  refusal.message(wire::Refusal::device, fields);
}

void Devices::measure(int device, Message& sample, bool with_users) {
  const Driver& driver = *Driver::get();
  sample.number(field::time, pools_.recorder.tape.clock.now())
      .number(field::device, device)
      .number(field::allocated, pools_.in_use({wire::MEMORY_DEVICE, device}));
  bool measured = false;
  {
    const Lock lock(mutex_);
    const RelaxedCapture relaxed(driver);
    measured = measure_free(device, sample);
    measure_reserves(device, sample);
  }
  if (std::size_t total = 0; !measured && driver.device_total(&total, device)) {
    sample.number(field::total, total);
  }
  if (std::array<char, 32> bus{}; with_users && !is_mig_instance(driver, device) &&
                                  driver.device_bus_id(bus.data(), 31, device)) {
    describe_with_nvml(bus.data(), sample, /*with_free=*/!measured);
  }
}

bool Devices::measure_free(int device, Message& sample) {
  const Driver& driver = *Driver::get();
  cu::Device current = -1;
  cu::Word borrowed =
      driver.current_device(&current) && current == device ? 0 : states_[device].context.load();
  if (current != device && (borrowed == 0 || !driver.push_context(borrowed))) return false;
  std::size_t free = 0;
  std::size_t total = 0;
  const bool measured = driver.memory_info(&free, &total);
  if (borrowed != 0) driver.pop_context(&borrowed);
  if (measured) sample.number(field::total, total).number(field::free, free);
  return measured;
}

void Devices::measure_reserves(int device, Message& sample) {
  const Driver& driver = *Driver::get();
  std::uint64_t reserved = 0;
  std::uint64_t in_use = 0;
  for (const StreamPool& pool : std::span(stream_pools_.data(), stream_pool_count_)) {
    if (pool.handle == 0 || pool.place.load().device != device) continue;
    std::uint64_t bytes = 0;
    if (driver.stream_pool_attribute(pool.handle.load(), cu::kPoolReserved, &bytes))
      reserved += bytes;
    if (driver.stream_pool_attribute(pool.handle.load(), cu::kPoolUsed, &bytes)) in_use += bytes;
  }
  if (reserved != 0) {
    sample.number(field::stream_ordered_reserved, reserved)
        .number(field::stream_ordered_in_use, in_use);
  }
  if (graphs_allocate && driver.graph_attribute(device, cu::kGraphReserved, &reserved)) {
    sample.number(field::graph_reserved, reserved);
  }
}

}  // namespace oomtape::shim
