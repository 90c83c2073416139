#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace infill {

/// A tenant's index among the tenants of one dispatcher. The index of a tenant that has left is
/// reused for the next one to join.
using TenantId = std::size_t;

/// Keeps a subset of the tenants sorted by key and then by id, so that a decision looks only at the
/// tenants that matter. The container is a sorted array, which beats a tree at hundreds of tenants.
template <class Key>
class Ranking {
 public:
  struct Entry {
    Key key;
    TenantId id;

    friend auto operator<=>(const Entry&, const Entry&) = default;
  };

  /// Inserts the tenant or changes its key. A `key` of nullopt removes the tenant.
  void set(TenantId id, std::optional<Key> key) {
    if (id >= keys_.size()) {
      keys_.resize(id + 1);
      entries_.reserve(keys_.capacity());
    }
    std::optional<Key>& kept = keys_[id];
    if (kept == key) return;
    if (kept) entries_.erase(std::ranges::lower_bound(entries_, Entry{*kept, id}));
    if (key) entries_.insert(std::ranges::lower_bound(entries_, Entry{*key, id}), {*key, id});
    kept = key;
  }

  void set_if(bool condition, TenantId id, Key key) {
    set(id, condition ? std::optional(key) : std::nullopt);
  }

  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] const Entry& front() const noexcept { return entries_.front(); }
  [[nodiscard]] const Entry& operator[](std::size_t place) const noexcept {
    return entries_[place];
  }
  [[nodiscard]] auto begin() const noexcept { return entries_.begin(); }
  [[nodiscard]] auto end() const noexcept { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::vector<std::optional<Key>> keys_;
};

}  // namespace infill
