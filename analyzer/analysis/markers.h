// The requests that might each begin a step.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/model/trace.h"

namespace oomtape {

// What makes two requests alike, from the most telling. The others are for jobs that make all their
// requests in one place.
enum class Likeness { kPlace, kPlaceAndSize, kPlaceAfterFree };

// Indexes into a stream's requests, ascending.
using Beats = std::vector<std::uint32_t>;

// Each 0 or 1. Bits are slower, and so are bytes, which the compiler must take to alias anything.
using Flags = std::vector<std::uint16_t>;

// Of a Life. TensorFlow gives the id 0 to what belongs to no step.
inline bool is_step_id(std::uint32_t step) { return step > 1; }

// The requests of one span, sorted into kinds. What is read many times has arrays of its own.
struct RequestStream {
  // By their places.
  RequestStream(const Trace& trace, Span of);

  void sort_into_kinds(Likeness by);
  [[nodiscard]] bool is_freed(std::uint32_t request) const { return ends[request] < ends.size(); }

  Span span;
  std::size_t place_count;
  std::span<const Life> requests;
  std::vector<PlaceId> places;
  std::vector<Bytes> sizes;
  std::vector<std::uint32_t> steps;
  // The request before which each is freed, or else their count.
  std::vector<std::uint32_t> ends;
  // For each request, and for the end: how many frees came before it.
  std::vector<std::uint32_t> frees_before;

  Likeness likeness = Likeness::kPlace;
  std::vector<std::uint32_t> kinds;  // of each request, numbered in the order of first use
  Flags ever_freed;                  // for each kind
};

// Kinds that recur equally often over one stretch are one rhythm, which the earliest of them
// stands for. Only the rhythms of the most kinds are returned, in that order.
std::vector<Beats> recurring_requests(const RequestStream& stream);

// The first request of each of the framework's step ids.
Beats first_of_each_step_id(const RequestStream& stream);
// As they do under a Session, where each is one run of the graph.
bool step_ids_count_up(const RequestStream& stream, const Beats& beats);
// Moves each beat back to the first request with its step id. False if most have none.
bool align_with_step_ids(const RequestStream& stream, Beats& beats);

}  // namespace oomtape
