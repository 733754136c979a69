#include "base/json_parse.h"

#include <utility>
#include <vector>

namespace profvet {
namespace {

// The library's own filter searches a list after each object in it, which takes quadratic time.
class ShallowJsonBuilder final : public Json::json_sax_t {
 public:
  ShallowJsonBuilder(const std::set<std::string>& unwanted, ParsedJson& result)
      : unwanted_(unwanted), result_(result) {}

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool number_float(double value, const std::string&) override { return Add(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(size_t) override { return Open(Json::object()); }
  bool start_array(size_t) override { return Open(Json::array()); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(std::string& name) override {
    key_ = name;
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string what = error.what();
    result_ = {.error = what.substr(what.find("] ") + 2)};  // It starts with a code in brackets.
    return false;
  }

 private:
  // Where the next value goes. Null if it is left out.
  Json* NextPlace() {
    constexpr size_t kDeepest = 3;
    if (open_.empty()) return &result_.value;
    if (open_left_out_ > 0 || open_.size() > kDeepest) return nullptr;
    Json& parent = *open_.back();
    if (parent.is_array()) return &parent.emplace_back();
    return open_.size() == 1 && unwanted_.contains(key_) ? nullptr : &parent[key_];
  }

  bool Add(Json value) {
    if (Json* place = NextPlace()) *place = std::move(value);
    return true;
  }

  bool Open(Json empty) {
    if (Json* place = NextPlace()) {
      *place = std::move(empty);
      open_.push_back(place);
    } else {
      ++open_left_out_;
    }
    return true;
  }

  bool Close() {
    if (open_left_out_ > 0) {
      --open_left_out_;
    } else {
      open_.pop_back();
    }
    return true;
  }

  const std::set<std::string>& unwanted_;
  ParsedJson& result_;
  std::vector<Json*> open_;  // The lists and objects that have not ended, outermost first.
  size_t open_left_out_ = 0;
  std::string key_;
};

}  // namespace

ParsedJson ParseShallowJson(Bytes text, const std::set<std::string>& unwanted) {
  ParsedJson result;
  ShallowJsonBuilder builder(unwanted, result);
  Json::sax_parse(text.begin(), text.end(), &builder);
  return result;
}

}  // namespace profvet
