// How well a row of beats cuts a stream of requests into steps.
#pragma once

#include "analyzer/analysis/loops.h"
#include "analyzer/analysis/markers.h"

namespace oomtape {

inline bool is_most(std::size_t part, std::size_t whole) { return 3 * part >= 2 * whole; }

struct Candidate {
  Loop loop;
  Beats beats;
  std::size_t rank = 0;  // by how many kinds of request keep its rhythm
  double covered = 0;    // the bytes that ordinary steps ask for
  bool frees = false;    // in most steps
  // What many of its turns took is freed at once, as a pass frees what its layers took.
  bool unwinds = false;
  bool frees_most = false;  // of what it takes, within two turns
};

Candidate measure(const Trace& trace, const RequestStream& stream, Beats beats);

// False only where `measure` would not find most steps ordinary, at a fraction of its cost.
bool may_be_mostly_ordinary(const RequestStream& stream, const Beats& beats);

}  // namespace oomtape
