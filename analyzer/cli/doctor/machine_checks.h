// The checks that only look at settings.
#pragma once

#include <filesystem>
#include <optional>

#include "analyzer/model/units.h"
#include "analyzer/output/checks_output.h"

namespace oomtape {

// The directory, or if it is yet to be made, the nearest that it would be in.
std::filesystem::path nearest_existing(std::filesystem::path directory);

// `error` is from an attempt to write there, and `ring_limit` what the shim took OOMTAPE_SIZE for.
Check tapes_check(const std::filesystem::path& directory, const std::error_code& error,
                  std::optional<Bytes> ring_limit);
Check cores_check();
// `preloads` is LD_PRELOAD as it was given to this program.
Check preloads_check(const std::string& preloads, const std::filesystem::path& shim);

}  // namespace oomtape
