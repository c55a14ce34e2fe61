// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Ownership without exceptions: allocation that can fail, and backend handles that free themselves.
#pragma once

#include <memory>
#include <new>

#include "krping/base/budget.hpp"

namespace krping {

template <class T>
using Owned = std::unique_ptr<T>;

inline Failure outOfMemory() { return fail(ENOMEM, "out of memory"); }

template <class T, class... Args>
Result<Owned<T>> make(Args&&... args) {
  Owned<T> object(new (std::nothrow) T(std::forward<Args>(args)...));
  if (!object) return outOfMemory();
  return object;
}

// Value-initialised elements that never move, and count against the budget.
template <class T>
class Array {
 public:
  Status allocate(size_t size) {
    Array fresh;
    TRY(fresh.charge_.add(footprintOf(size * sizeof(T)), "a table"));
    fresh.elements_.reset(new (std::nothrow) T[size]());
    if (!fresh.elements_) return outOfMemory();
    fresh.size_ = size;
    swap(fresh);
    return {};
  }

  std::span<T> span() const { return {elements_.get(), size_}; }
  T& operator[](size_t index) const { return span()[index]; }
  T* begin() const { return elements_.get(); }
  T* end() const { return begin() + size_; }
  size_t size() const { return size_; }
  void swap(Array& other) {
    std::swap(charge_, other.charge_);
    std::swap(elements_, other.elements_);
    std::swap(size_, other.size_);
  }

 private:
  Charge charge_;
  std::unique_ptr<T[]> elements_;
  size_t size_ = 0;
};

template <auto destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    destroy(handle);
  }
};

template <class T, void (*destroy)(T*)>
using Handle = std::unique_ptr<T, Destroyer<destroy>>;

// Calls a backend function whose last parameter receives a new handle.
template <class H, class Function, class... Args>
int create(H& handle, Function function, Args... args) {
  typename H::pointer created = nullptr;
  const int result = function(args..., &created);
  handle.reset(created);
  return result;
}

// A queue that owns its elements through their `T* next`, so that adding to it cannot fail.
template <class T>
class List : Pinned {
 public:
  struct Iterator {
    T* element;
    T& operator*() const { return *element; }
    void operator++() { element = element->next; }
    bool operator==(const Iterator&) const = default;
  };

  ~List() { clear(); }

  T& push(Owned<T> element) {
    T* added = element.release();
    added->next = nullptr;
    *tail_ = added;
    tail_ = &added->next;
    ++size_;
    return *added;
  }
  Owned<T> pop() { return head_ != nullptr ? remove(*head_) : nullptr; }
  Owned<T> remove(T& element) {
    T** link = &head_;
    while (*link != &element) link = &(*link)->next;
    *link = element.next;
    if (*link == nullptr) tail_ = link;
    --size_;
    return Owned<T>(&element);
  }
  void clear() {
    while (head_ != nullptr) pop();
  }

  Iterator begin() const { return {head_}; }
  Iterator end() const { return {nullptr}; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  T* head_ = nullptr;
  T** tail_ = &head_;
  size_t size_ = 0;
};

}  // namespace krping
