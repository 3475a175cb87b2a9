#include "analyzer/input/pack/redaction.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>

#include "analyzer/input/tape/tape_image.h"

#include "analyzer/model/stack.h"

namespace oomtape {
namespace {

using layout::ChainKind;

constexpr std::size_t kHeaderSize = sizeof(layout::BlockHeader);

// For text that may mention paths, such as a note or an argument.
void shorten_paths(const Redaction& redaction, std::string& text) {
  static const RE2 path(R"(([^\s=:,]*/[^\s=:,]*))", RE2::Latin1);
  std::string shorter;
  re2::StringPiece rest(text);
  for (re2::StringPiece found; RE2::PartialMatch(rest, path, &found);) {
    shorter.append(rest.data(), found.data()).append(redaction.path(std::string(found)));
    rest.remove_prefix(found.end() - rest.begin());
  }
  text = shorter.append(rest.data(), rest.size());
}

// `files` are the ids of the texts that are paths.
void redact(const Redaction& redaction, const std::set<std::uint32_t>& files,
            tape::Records& records) {
  if (redaction.commands) {
    records.clear_arguments();
    for (tape::HostSample& sample : *records.mutable_host_samples()) {
      for (tape::Neighbour& other : *sample.mutable_neighbours()) other.clear_name();
    }
  }
  if (!redaction.paths) return;
  records.clear_kill_counter();
  for (tape::Module& module : *records.mutable_modules()) {
    module.set_path(redaction.path(module.path()));
  }
  for (tape::Text& text : *records.mutable_texts()) {
    if (files.contains(text.id())) text.set_text(redaction.path(text.text()));
  }
  for (std::string& word : *records.mutable_arguments()) {
    const std::size_t value = word.find('=') < word.find('/') ? word.find('=') + 1 : 0;
    word = word.substr(0, value) + redaction.path(word.substr(value));
  }
  for (auto* texts : {records.mutable_notes(), records.mutable_gaps()}) {
    for (std::string& text : *texts) shorten_paths(redaction, text);
  }
}

}  // namespace

std::string Redaction::path(const std::string& whole) const {
  static const RE2 installed(R"((?s).*((?:site|dist)-packages/.*))", RE2::Latin1);
  static const RE2 standard(R"((?s).*(/lib(?:64)?/python\d.*))", RE2::Latin1);
  if (!paths) return whole;
  std::string kept;
  return RE2::FullMatch(whole, installed, &kept) || RE2::FullMatch(whole, standard, &kept)
             ? kept
             : std::string(file_name(whole));
}

void Redaction::apply(std::string& tape, const std::string& name) const {
  std::set<std::uint32_t> files;
  const tape::Records catalog = paths ? TapeImage({tape}, name).catalog() : tape::Records();
  for (const tape::PythonFrame& frame : catalog.python_frames()) files.insert(frame.file());

  for (std::size_t at = 0; at + kHeaderSize <= tape.size(); at += layout::kBlockSize) {
    const std::span block(&tape[at], std::min(layout::kBlockSize, tape.size() - at));
    const std::span payload = block.subspan(kHeaderSize);
    layout::BlockHeader header{};
    std::memcpy(&header, block.data(), sizeof header);
    if (header.chain == layout::kExtentMagic || header.chain == layout::kStatusMagic) continue;
    if (header.chain == 0) header = {};
    std::size_t length = layout::committed_length(header.commit);
    if ((commands || paths) && header.chain != 0 && header.kind != ChainKind::kSegment) {
      tape::Records records;
      // What cannot be parsed cannot be vouched for. Its length still shows that it is damaged.
      if (length <= payload.size() &&
          records.ParseFromArray(payload.data(), static_cast<int>(length))) {
        redact(*this, files, records);
        length = records.ByteSizeLong();
        if (!records.SerializeToArray(payload.data(), static_cast<int>(payload.size()))) length = 0;
        header.commit = layout::commit_word(tape::Block::kRecordsFieldNumber, length);
      } else {
        length = 0;
      }
    }
    std::memcpy(block.data(), &header, sizeof header);
    std::ranges::fill(payload.subspan(std::min(length, payload.size())), '\0');
  }
}

}  // namespace oomtape
