#include "analyzer/output/terminal.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <ostream>
#include <utility>

namespace oomtape {
namespace {

// Longer lines of prose are hard to read. Rows take all that the screen has.
constexpr std::size_t kWidestProse = 100;
constexpr std::size_t kMargin = 10;
// No sentence of ours is this long, so a line of a log cannot flood the screen.
constexpr std::size_t kLongestText = 1000;

const int kColumnsSlot = std::ios::xalloc();
const int kColourSlot = std::ios::xalloc();

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

// Where the character of that index starts, or the end.
std::size_t offset_of(std::string_view text, std::size_t index) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (starts_character(text[offset]) && index-- == 0) return offset;
  }
  return text.size();
}

std::string_view trimmed(std::string_view line) {
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

// At the last space that fits, but not between a size and its unit. A long word is cut, unless
// it sets a variable to a path, and so is there to be copied.
std::size_t end_of_line(std::string_view text, std::size_t width) {
  const std::size_t most = offset_of(text, width);
  if (most == text.size()) return most;
  for (std::size_t gap = most; gap > 0; --gap) {
    const bool before_unit = gap + 2 < text.size() && text.substr(gap + 2).starts_with("iB");
    if (text[gap] == ' ' && !before_unit) return gap;
  }
  const bool is_setting = text.substr(0, most).find("=/") != text.npos;
  return is_setting ? std::min(text.find(' '), text.size()) : most;
}

}  // namespace

std::string printable(std::string_view text) {
  static const RE2 safe(R"(([^\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]+))");
  static const RE2 sequence(R"(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][ -~]*(?:\x07|\x1b\\)))");
  static const RE2 space(R"([\t\r\n]+)");
  static const RE2 unsafe(R"([\p{Cc}\p{Cf}\p{Zl}\p{Zp}]|\C)");
  std::string result;
  re2::StringPiece rest(text.data(), text.size());
  while (!rest.empty()) {
    if (re2::StringPiece run; RE2::Consume(&rest, safe, &run)) {
      result.append(run.data(), run.size());
    } else if (RE2::Consume(&rest, space)) {
      result += ' ';
    } else if (!RE2::Consume(&rest, sequence) && RE2::Consume(&rest, unsafe)) {
      result += '?';
    }
  }
  return result;
}

std::size_t length_of(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

std::string shortened(std::string_view text, std::size_t most) {
  std::string whole = printable(text);
  const std::size_t length = length_of(whole);
  if (length <= most) return whole;
  const std::size_t kept = std::max<std::size_t>(most, 3) - 3;
  return whole.substr(0, offset_of(whole, kept - kept / 2)) + "..." +
         whole.substr(offset_of(whole, length - kept / 2));
}

void set_screen(std::ostream& out, const Screen& screen) {
  out.iword(kColumnsSlot) = static_cast<long>(screen.columns);
  out.iword(kColourSlot) = screen.colour ? 1 : 0;
}

Page::Page(std::ostream& out) : out_(out), colour_(out.iword(kColourSlot) != 0) {
  if (const long columns = out.iword(kColumnsSlot)) columns_ = columns;
}

std::size_t Page::room() const { return columns_ - kMargin; }

void Page::paragraph(std::string_view text, Tone tone) { wrap(0, text, 0, tone); }

void Page::line(std::string_view text, Tone tone) {
  const std::string whole = printable(text);
  write(0, std::string_view(whole).substr(0, offset_of(whole, columns_)), tone);
}

void Page::section(std::string_view label, Tone tone) {
  this->label(label, tone);
  starts_section_ = true;
}

void Page::label(std::string_view label, Tone tone) {
  starts_section_ = false;
  label_ = label;
  label_tone_ = tone;
}

void Page::text(std::string_view text, std::size_t hang) {
  wrap(kMargin, text, kMargin + hang, Tone::kPlain);
}

void Page::row(std::string_view text) {
  write(kMargin, shortened(trimmed(text), room()), Tone::kPlain);
}

void Page::list(const std::vector<std::string>& texts, std::size_t most, std::string_view where) {
  for (std::size_t i = 0; i < texts.size() && i < most; ++i) text(texts[i]);
  if (texts.size() > most) row(std::to_string(texts.size() - most).append(" more").append(where));
}

void Page::wrap(std::size_t margin, std::string_view text, std::size_t indent, Tone tone) {
  const std::string whole = shortened(text, kLongestText);
  for (std::string_view rest = whole; !rest.empty(); margin = indent) {
    const std::size_t end = end_of_line(rest, std::min(columns_, kWidestProse) - margin);
    write(margin, rest.substr(0, end), tone);
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
  }
}

void Page::write(std::size_t margin, std::string_view text, Tone tone) {
  const std::string label = margin != 0 ? std::exchange(label_, "") : "";
  if (!label.empty()) out_ << (starts_section_ ? "\n" : "") << toned(label, label_tone_);
  text = trimmed(text);
  if (!text.empty()) out_ << std::string(margin - label.size(), ' ') << toned(text, tone);
  out_ << '\n';
}

std::string Page::toned(std::string_view text, Tone tone) const {
  static constexpr std::array kCodes{"", "1", "1;32", "1;33", "1;31"};
  if (!colour_ || tone == Tone::kPlain) return std::string(text);
  return std::string("\x1b[").append(kCodes[static_cast<int>(tone)]).append("m").append(text) +
         "\x1b[0m";
}

}  // namespace oomtape
