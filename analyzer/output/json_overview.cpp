#include <algorithm>
#include <ostream>

#include "analyzer/output/json_object.h"
#include "analyzer/output/overview_output.h"

namespace oomtape {
namespace {

Json holder_json(const Holder& holder) {
  return Object()
      .set("name", holder.name)
      .set("bytes", holder.bytes)
      .set("count", holder.count)
      .done();
}

Json pool_json(const PoolVitals& pool) {
  return Object()
      .set("name", pool.pool.name)
      .set("memory", name_of(pool.pool.memory))
      .set("device", pool.pool.device)
      .set("in_use_bytes", pool.in_use)
      .set("live_count", pool.live_count)
      .set("reserved_bytes", pool.reserved)
      .set("peak_in_use_bytes", pool.peak)
      .set("effective_limit_bytes", pool.limit)
      .set("headroom_bytes", pool.headroom())
      .set("largest_free_bytes", pool.largest_free)
      .put("holders", array_of(pool.holders, holder_json))
      .done();
}

Json rise_json(const Rise& rise) {
  return Object()
      .set("pool", rise.pool)
      .set("source", rise.source)
      .set("accumulated_bytes", rise.accumulated)
      .set("bytes_per_step", rise.bytes_per_step)
      .set("bytes_per_second", rise.bytes_per_second)
      .put("steps_to_limit", rise.forecast ? Json(rise.forecast->steps) : Json())
      .put("seconds_to_limit", rise.forecast ? Json(rise.forecast->seconds) : Json())
      .done();
}

Json refusal_json(const LatestRefusal& refusal) {
  return Object()
      .set("pool", refusal.pool)
      .set("requested_bytes", refusal.requested)
      .set("time", refusal.time)
      .set("outcome", name_of(refusal.outcome))
      .done();
}

Json host_json(const HostRoom& room) {
  return Object().set("limit_bytes", room.limit).set("left_bytes", room.left).done();
}

Json process_json(const Vitals& vitals) {
  const Process& process = vitals.process;
  return Object()
      .set("pid", process.pid)
      .set("host", process.host)
      .set("rank", process.rank)
      .set("fate", name_of(process.fate))
      .set("last_seen", process.last_seen)
      .set("complete", process.complete)
      .put("pools", array_of(vitals.pools, pool_json))
      .put("host_memory", vitals.host ? host_json(*vitals.host) : Json())
      .put("failure", vitals.refusal ? refusal_json(*vitals.refusal) : Json())
      .set("growth_checked", vitals.growth_checked)
      .put("growth", vitals.growth ? rise_json(*vitals.growth) : Json())
      .set("notes", process.notes)
      .done();
}

std::optional<Bytes> least_headroom(const Overview& overview) {
  std::optional<Bytes> least;
  for (const Vitals& vitals : overview.processes) {
    const auto own = vitals.pools.empty() ? std::nullopt : vitals.pools.front().headroom();
    if (own && (!least || own < least)) least = own;
  }
  return least;
}

}  // namespace

void write_json_overview(std::ostream& out, const Overview& overview, bool one_line) {
  const Json json = Object()
                        .set("time", std::optional(overview.time))
                        .set("run", overview.run)
                        .set("running", overview.running)
                        .set("ending", overview.ending)
                        .set("headroom_bytes", least_headroom(overview))
                        .put("processes", array_of(overview.processes, process_json))
                        .set("other_running_runs", overview.other_runs)
                        .set("notes", overview.notes)
                        .done();
  out << json_text(json, one_line) << '\n';
}

}  // namespace oomtape
