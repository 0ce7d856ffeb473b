// Module variables. The host variable holds the initial value and names the device's copy, which
// is made on first use. A managed variable is a reference to memory that both sides use.
#pragma once

#include <type_traits>

#include "gpurt_copies.h"

namespace gpurt {

// Names a module variable: the variable itself, or its address as a `const void *`.
struct variable {
  const void *address;
  std::size_t bytes = 0;  // 0 if only the address is known

  template <class T, class = std::enable_if_t<!std::is_same_v<std::decay_t<T>, variable>>>
  variable(T &&named) {
    using type = std::remove_reference_t<T>;
    if constexpr (std::is_pointer_v<type> && (!std::is_lvalue_reference_v<T> ||
                                              std::is_same_v<std::decay_t<T>, const void *>)) {
      address = named;
    } else {
      address = const_cast<const void *>(static_cast<const volatile void *>(std::addressof(named)));
      if constexpr (!std::is_array_v<type> || std::extent_v<type> != 0) bytes = sizeof(type);
    }
  }
};

namespace detail {

// The sizes of variables by host address. It is filled during static initialisation.
inline std::map<const void *, std::size_t> &variable_sizes() {
  static auto *const sizes = new std::map<const void *, std::size_t>;
  return *sizes;
}

// Where the device's copy of a variable must be, if device code has it at a fixed address.
inline std::map<const void *, void *> &fixed_copies() {
  static auto *const places = new std::map<const void *, void *>;
  return *places;
}

inline void declare(variable symbol) {
  if (symbol.bytes) variable_sizes().emplace(symbol.address, symbol.bytes);
}

struct device_copy {
  char *start;
  std::size_t bytes;

  char *at(std::size_t offset, std::size_t count) const {
    require(offset <= bytes && count <= bytes - offset);
    return start + offset;
  }
};

inline device_copy copy_of(session &held, variable symbol) {
  if (const auto [found, room] = held->holding(symbol.address); found && found->permanent) {
    return {static_cast<char *>(const_cast<void *>(symbol.address)), room};
  }
  declare(symbol);
  const auto size = variable_sizes().find(symbol.address);
  if (size == variable_sizes().end()) {
    std::fputs("gpurt: a symbol call was given an unknown address; pass the variable itself\n",
               stderr);
    throw failure{error_invalid_symbol};
  }
  void *&start = held->device_copies[symbol.address];
  if (!start) {
    const auto fixed = fixed_copies().find(symbol.address);
    start = fixed == fixed_copies().end()
                ? held->allocate(size->second, memory_type_device)
                : held->adopt(fixed->second, size->second, memory_type_device);
    held->setup.copy(start, symbol.address, size->second);
    held->setup.finish();
  }
  return {static_cast<char *>(start), size->second};
}

inline error to_symbol(variable symbol, const void *from, std::size_t bytes, std::size_t offset,
                       copy_kind kind, stream queue, bool wait) {
  return call([&](session &held) {
    require(kind != host_to_host && kind != device_to_host, error_invalid_memcpy_direction);
    char *to = copy_of(held, symbol).at(offset, bytes);
    copy(held, {to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, queue, wait);
  });
}

inline error from_symbol(void *to, variable symbol, std::size_t bytes, std::size_t offset,
                         copy_kind kind, stream queue, bool wait) {
  return call([&](session &held) {
    require(kind != host_to_host && kind != host_to_device, error_invalid_memcpy_direction);
    char *from = copy_of(held, symbol).at(offset, bytes);
    copy(held, {to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, queue, wait);
  });
}

}  // namespace detail

template <class T> using managed = T &;

template <class T> managed<T> make_managed() {
  void *memory = nullptr;
  detail::call_or_exit("cannot allocate a managed variable", [&](detail::session &held) {
    memory = held->allocate(sizeof(T), memory_type_managed, true);
  });
  std::memset(memory, 0, sizeof(T));
  return *static_cast<T *>(memory);
}

template <class T> managed<T> make_managed(const detail::exactly<T> &initial) {
  managed<T> created = make_managed<T>();
  std::memcpy((void *)std::addressof(created), (const void *)std::addressof(initial), sizeof(T));
  return created;
}

// The device's copy of a variable, for a kernel to use.
template <class T> T *device_address(T &symbol) {
  void *start = nullptr;
  detail::call_or_exit("cannot place a variable on the device",
                       [&](detail::session &held) { start = detail::copy_of(held, symbol).start; });
  return static_cast<T *>(start);
}

inline error memcpy_to_symbol(variable symbol, const void *from, std::size_t bytes,
                              std::size_t offset = 0, copy_kind kind = host_to_device) {
  return detail::to_symbol(symbol, from, bytes, offset, kind, nullptr, true);
}

inline error memcpy_to_symbol_async(variable symbol, const void *from, std::size_t bytes,
                                    std::size_t offset = 0, copy_kind kind = host_to_device,
                                    stream queue = nullptr) {
  return detail::to_symbol(symbol, from, bytes, offset, kind, queue, false);
}

inline error memcpy_from_symbol(void *to, variable symbol, std::size_t bytes,
                                std::size_t offset = 0, copy_kind kind = device_to_host) {
  return detail::from_symbol(to, symbol, bytes, offset, kind, nullptr, true);
}

inline error memcpy_from_symbol_async(void *to, variable symbol, std::size_t bytes,
                                      std::size_t offset = 0, copy_kind kind = device_to_host,
                                      stream queue = nullptr) {
  return detail::from_symbol(to, symbol, bytes, offset, kind, queue, false);
}

inline error get_symbol_address(void **address, variable symbol) {
  return detail::answer(address, [&](auto &held) { return detail::copy_of(held, symbol).start; });
}

inline error get_symbol_size(std::size_t *bytes, variable symbol) {
  return detail::answer(bytes, [&](auto &held) { return detail::copy_of(held, symbol).bytes; });
}

}  // namespace gpurt
