#include "analyzer/output/page/document.h"

#include <ostream>

#include "analyzer/analysis/wording.h"
#include "analyzer/output/terminal.h"

namespace oomtape {
namespace {

constexpr std::size_t kLargestPage = 5'000'000;
constexpr std::size_t kMostItems = 4'000;
constexpr std::size_t kLongestName = 300;
constexpr std::size_t kLongestSentence = 3'000;

// NOLINTNEXTLINE(modernize-avoid-c-arrays): its size must be known without counting
constexpr char kTemplate[] =
#include "page.inc"
    ;
constexpr std::string_view kPlaceOfData = "@DATA@";

// Within a script element, only "<" can start something that is not text.
std::string script_text(const Json& data) {
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return text;
}

}  // namespace

void write_document(std::ostream& out, const std::function<Json(std::size_t most)>& data) {
  const std::string_view page(kTemplate, sizeof kTemplate - 1);
  std::string text = script_text(data(kMostItems));
  for (auto most = kMostItems / 2; most > 0 && page.size() + text.size() > kLargestPage;
       most /= 2) {
    text = script_text(data(most));
  }
  const std::size_t place = page.find(kPlaceOfData);
  out << page.substr(0, place) << text << page.substr(place + kPlaceOfData.size());
}

std::string page_name(std::string_view text) { return shortened(text, kLongestName); }
std::string page_sentence(std::string_view text) { return shortened(text, kLongestSentence); }

Json sentences_json(std::span<const std::string> texts, std::size_t most) {
  Json list = array_of(texts.first(std::min(texts.size(), most)), page_sentence);
  if (texts.size() > most) list.push_back(number_text(texts.size() - most) + " more, in --json");
  return list;
}

}  // namespace oomtape
