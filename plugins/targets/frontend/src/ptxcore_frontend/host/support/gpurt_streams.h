// Streams and events.
#pragma once

#include "gpurt_state.h"

namespace gpurt {

enum : unsigned {
  event_default = 0,
  event_blocking_sync = 1,
  event_disable_timing = 2,
  event_wait_default = 0,
};

// Threads share the default stream, which orders more than CUDA's per-thread streams would.
inline constexpr stream stream_legacy = nullptr, stream_per_thread = nullptr;

using host_function = void (*)(void *data);
using stream_callback = void (*)(stream, error, void *data);

inline error stream_create(stream *created, unsigned flags = stream_default, int /*priority*/ = 0) {
  return detail::answer(created, [&](detail::session &held) {
    detail::require(flags <= stream_non_blocking);
    auto fresh = std::make_shared<detail::stream_state>(held->device);
    fresh->flags = flags;
    held->streams[fresh.get()] = fresh;
    return fresh.get();
  });
}

inline error stream_destroy(stream queue) {
  return detail::cleanup_call([&](detail::session &held) {
    detail::require(queue, error_invalid_resource_handle);
    held.finish(queue);
    held->streams.erase(queue);
  });
}

inline error stream_synchronize(stream queue) {
  return detail::cleanup_call([&](detail::session &held) { held.finish(queue); });
}

inline error stream_query(stream queue) {
  return detail::call([&](detail::session &held) {
    // A marker takes a moment to pass through even an idle queue, so later queries ask the same
    // one.
    detail::stream_state &state = held->find(queue);
    if (!queue) held->await_blocking_streams();
    if (state.finished == state.submitted) return;
    if (state.probed != state.submitted) {
      state.probe = state.queue.mark();
      state.probed = state.submitted;
    }
    detail::require(state.probe->done(), error_not_ready);
  });
}

inline error stream_get_flags(stream queue, unsigned *flags) {
  return detail::answer(flags, [&](detail::session &held) { return held->find(queue).flags; });
}

// There is one priority, 0, and others are clamped to it.
inline error stream_get_priority(stream queue, int *priority) {
  return detail::answer(priority, [&](detail::session &held) {
    held->find(queue);
    return 0;
  });
}

inline error device_get_stream_priority_range(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return success;
}

// Host functions run on the calling thread, once the stream's earlier work is done.
inline error launch_host_func(stream queue, host_function function, void *data) {
  const error code = stream_synchronize(queue);
  if (code == success) function(data);
  return code;
}

inline error stream_add_callback(stream queue, stream_callback callback, void *data, unsigned) {
  const error code = stream_synchronize(queue);
  if (code == success) callback(queue, code, data);
  return code;
}

inline error event_create(event *created, unsigned flags = event_default) {
  return detail::answer(created, [&](detail::session &held) {
    event fresh = new detail::event_state{flags, std::nullopt};
    held->events[fresh].reset(fresh);
    return fresh;
  });
}

inline error event_destroy(event point) {
  return detail::cleanup_call([&](detail::session &held) {
    detail::require(held->events.erase(point), error_invalid_resource_handle);
  });
}

inline error event_record(event point, stream queue = nullptr) {
  return detail::call([&](detail::session &held) {
    detail::event_state &state = held->find(point);
    state.marker = held->next_in(queue).mark();
    detail::finish_before_exit();
  });
}

inline error event_synchronize(event point) {
  return detail::call([&](detail::session &held) {
    if (auto marker = held->find(point).marker) held.unlocked([&] { marker->wait(); });
  });
}

inline error event_query(event point) {
  return detail::call([&](detail::session &held) {
    auto &marker = held->find(point).marker;
    detail::require(!marker || marker->done(), error_not_ready);
  });
}

inline error event_elapsed_time(float *milliseconds, event start, event end) {
  return detail::answer(milliseconds, [&](detail::session &held) {
    for (event point : {start, end}) {
      detail::event_state &state = held->find(point);
      detail::require(state.marker && !(state.flags & event_disable_timing),
                      error_invalid_resource_handle);
      detail::require(state.marker->done(), error_not_ready);
    }
    return static_cast<std::int64_t>(end->marker->nanoseconds() - start->marker->nanoseconds()) /
           1e6;
  });
}

inline error stream_wait_event(stream queue, event point, unsigned = event_wait_default) {
  return detail::call([&](detail::session &held) {
    if (auto &marker = held->find(point).marker) held->next_in(queue).wait_for(*marker);
  });
}

}  // namespace gpurt
