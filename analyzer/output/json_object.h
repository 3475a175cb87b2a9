// What the writers of JSON share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "analyzer/model/units.h"

namespace oomtape {

using Json = nlohmann::ordered_json;

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Braced lists of Json are slow to compile, so objects are built a field at a time.
class Object {
 public:
  template <typename T>
  Object& set(const char* key, const T& value) {
    return put(key, Json(value));
  }
  template <typename T>
  Object& set(const char* key, const std::optional<T>& value) {
    return put(key, value ? Json(*value) : Json());
  }
  // The model's empty text is unknown text.
  Object& set(const char* key, const std::string& text) {
    return put(key, text.empty() ? Json() : Json(text));
  }
  Object& set(const char* key, const std::optional<Time>& time) {
    return put(key, time ? Json(seconds(time->time_since_epoch())) : Json());
  }
  Object& set(const char* key, const std::optional<Duration>& duration) {
    return put(key, duration ? Json(seconds(*duration)) : Json());
  }
  Object& put(const char* key, Json value) {
    fields_[key] = std::move(value);
    return *this;
  }
  Json done() { return std::move(fields_); }

 private:
  Json fields_ = Json::object();
};

template <typename Items, typename Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

// In ASCII, whatever bytes its texts have.
inline std::string json_text(const Json& json, bool one_line = false) {
  return json.dump(one_line ? -1 : 2, ' ', true, Json::error_handler_t::replace);
}

}  // namespace oomtape
