#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <type_traits>
#include <utility>

namespace infill::proxy {

/// Returns a key that depends on all the bits of both numbers.
[[nodiscard]] constexpr std::uint64_t mix(std::uint64_t key, std::uint64_t more) noexcept {
  return (std::rotl(key, 29) ^ more) * 0x9E3779B97F4A7C15U;
}

template <class Handle>
[[nodiscard]] std::uint64_t key_of(Handle* handle) noexcept {
  return reinterpret_cast<std::uintptr_t>(handle);
}

/// A hash table whose keys are handles or addresses, and never 0. The standard one needs the C++
/// runtime. Adding or removing an entry may move the others. The memory is never given back.
template <class Value>
class Table {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  struct Entry {
    std::uint64_t key;
    Value value;
  };

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  [[nodiscard]] Value* find(std::uint64_t key) noexcept {
    Entry* const entry = size_ > 0 ? &place_of(key) : nullptr;
    return entry != nullptr && entry->key != 0 ? &entry->value : nullptr;
  }

  /// Sets the key's value. Returns null if there is no memory for it.
  Value* put(std::uint64_t key, const Value& value) noexcept {
    if (key == 0 || (2 * size_ >= entries_.size() && !grow())) return nullptr;
    Entry& entry = place_of(key);
    if (entry.key == 0) ++size_;
    entry = {key, value};
    return &entry.value;
  }

  void erase(std::uint64_t key) noexcept {
    if (find(key) == nullptr) return;
    std::size_t index = static_cast<std::size_t>(&place_of(key) - entries_.data());
    entries_[index].key = 0;
    --size_;
    // A search stops at a free place, so the entries that follow the new one are placed again.
    while (entries_[index = next(index)].key != 0) {
      const Entry moved = entries_[index];
      entries_[index].key = 0;
      place_of(moved.key) = moved;
    }
  }

  /// Calls `visit` with each key and value, and erases those for which it returns true. It may see
  /// an entry twice, if it keeps that entry.
  template <class Visit>
  void erase_if(Visit visit) {
    for (Entry& entry : entries_) {
      while (entry.key != 0 && visit(entry.key, entry.value)) erase(entry.key);
    }
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (Entry& entry : entries_) {
      if (entry.key != 0) visit(entry.value);
    }
  }

 private:
  [[nodiscard]] std::size_t next(std::size_t index) const noexcept {
    return (index + 1) & (entries_.size() - 1);
  }

  // Returns the key's entry, or the free place where it belongs.
  Entry& place_of(std::uint64_t key) noexcept {
    std::size_t index = next(mix(0, key) >> 32U);
    while (entries_[index].key != 0 && entries_[index].key != key) index = next(index);
    return entries_[index];
  }

  bool grow() noexcept {
    const std::size_t count = entries_.empty() ? 64 : 2 * entries_.size();
    auto* const memory = static_cast<Entry*>(std::calloc(count, sizeof(Entry)));
    if (memory == nullptr) return false;
    const std::span<Entry> old = std::exchange(entries_, {memory, count});
    for (const Entry& entry : old) {
      if (entry.key != 0) place_of(entry.key) = entry;
    }
    std::free(old.data());
    return true;
  }

  std::span<Entry> entries_;
  std::size_t size_ = 0;
};

}  // namespace infill::proxy
