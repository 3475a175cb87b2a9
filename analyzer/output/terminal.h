// Text on its way to a terminal. Whatever came from an input passes through here.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace oomtape {

// Without escape sequences, and with '?' for each other control character, bidirectional mark and
// byte that is not UTF-8. Tabs and line ends become spaces.
std::string printable(std::string_view text);

// In characters.
std::size_t length_of(std::string_view text);

// Printable, and with its middle left out if it is longer than `most` characters.
std::string shortened(std::string_view text, std::size_t most);

struct Screen {
  static constexpr std::size_t kNarrowest = 40;

  std::size_t columns = 100;
  std::size_t rows = 24;
  bool colour = false;
};

// Pages that are written to `out` then fit that screen. Until then they are plain, in 100 columns.
void set_screen(std::ostream& out, const Screen& screen);

// Colour only ever repeats what the words say.
enum class Tone { kPlain, kStrong, kGood, kWarning, kBad };

// Writes labelled sections.
class Page {
 public:
  explicit Page(std::ostream& out);

  [[nodiscard]] std::size_t columns() const { return columns_; }
  // Of a row.
  [[nodiscard]] std::size_t room() const;

  // Wrapped, from the left edge.
  void paragraph(std::string_view text, Tone tone = Tone::kPlain);
  // One line from the left edge, cut to fit.
  void line(std::string_view text, Tone tone = Tone::kPlain);
  // The label appears beside the next line, after a blank one; without such a line, not at all.
  void section(std::string_view label, Tone tone = Tone::kStrong);
  // The same, without the blank line.
  void label(std::string_view label, Tone tone);
  // Wrapped, beside the label. Lines after the first are indented by `hang` more.
  void text(std::string_view text, std::size_t hang = 0);
  // One line beside the label, shortened to fit.
  void row(std::string_view text);
  // The first `most` texts, wrapped, and a row that counts the others and ends with `where`.
  void list(const std::vector<std::string>& texts, std::size_t most, std::string_view where = "");

 private:
  void wrap(std::size_t margin, std::string_view text, std::size_t indent, Tone tone);
  void write(std::size_t margin, std::string_view text, Tone tone);
  [[nodiscard]] std::string toned(std::string_view text, Tone tone) const;

  std::ostream& out_;
  std::size_t columns_ = Screen().columns;
  bool colour_ = false;
  std::string label_;
  bool starts_section_ = false;
  Tone label_tone_ = Tone::kStrong;
};

}  // namespace oomtape
