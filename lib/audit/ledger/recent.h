// A map that knows which of its entries was used longest ago.

#ifndef PROFVET_AUDIT_LEDGER_RECENT_H_
#define PROFVET_AUDIT_LEDGER_RECENT_H_

#include <list>
#include <map>
#include <string>
#include <utility>

namespace profvet::audit {

template <typename Value>
class Recent {
 public:
  using Entry = std::pair<std::string, Value>;

  Value* Find(const std::string& key) {
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &found->second->second;
  }

  // Adds the entry if it is missing, and makes it the newest.
  Value& Use(const std::string& key) {
    const auto [found, is_new] = index_.try_emplace(key);
    if (is_new) found->second = entries_.emplace(entries_.end(), key, Value());
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->second;
  }

  // The entry must exist.
  Entry Take(const std::string& key) {
    const auto position = index_.extract(key).mapped();
    Entry entry = std::move(*position);
    entries_.erase(position);
    return entry;
  }
  Entry TakeOldest() { return Take(entries_.front().first); }

  size_t size() const { return entries_.size(); }
  // Oldest first.
  const std::list<Entry>& entries() const { return entries_; }

 private:
  std::list<Entry> entries_;
  std::map<std::string, typename std::list<Entry>::iterator> index_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_RECENT_H_
