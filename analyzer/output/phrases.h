// What the text and the page both say.
#pragma once

#include <string>

#include "analyzer/analysis/compare/comparison.h"
#include "analyzer/analysis/report.h"
#include "analyzer/output/terminal.h"

namespace oomtape {

std::string headline_of(const Report& report);
Tone tone_of(const Report& report);
// When most of a holder's `bytes` were allocated.
std::string age_text(const Ages& ages, Bytes bytes);

// Which run, rank, pool and instant it is, and how the run ended.
std::string side_text(const Side& side);
// To follow its name.
const char* refusal_remark(const Difference& difference);

}  // namespace oomtape
