// Puts data into the page's template. web/data.d.ts describes that data.
#pragma once

#include <functional>
#include <iosfwd>
#include <span>
#include <string_view>

#include "analyzer/output/json_object.h"

namespace oomtape {

// `data` is asked again for fewer items in its lists, until the page is under 5 MB.
void write_document(std::ostream& out, const std::function<Json(std::size_t most)>& data);

// A name or a sentence from an input, printable and of a length that a page can hold.
std::string page_name(std::string_view text);
std::string page_sentence(std::string_view text);
// The first `most`, and a last one that counts the others.
Json sentences_json(std::span<const std::string> texts, std::size_t most);

}  // namespace oomtape
