#include "emulator/process/event_queue.h"

#include <utility>

#include "emulator/check/reporting.h"

namespace urxe::process {

Result<std::shared_ptr<EventQueue>> EventQueue::Create(Kind kind) {
  auto event_socket = EventSocket::Create();
  if (!event_socket) return Pass(event_socket);
  return std::make_shared<EventQueue>(kind, std::move(*event_socket));
}

void EventQueue::Push(Event event) {
  const std::lock_guard lock(pushing_);
  events_.emplace_hint(events_.end(), newest_ + 1, Queued{event, event.source->newest});
  event.source->newest = ++newest_;
  Show();
}

void EventQueue::Show() {
  for (auto next = events_.upper_bound(newest_shown_); next != events_.end(); ++next, ++shown_) {
    const Event& event = next->second.event;
    const ib_uverbs_async_event_desc shown{event.source->user_handle, event.type};
    if (!event_socket_.Send(std::as_bytes(std::span(&shown, 1)).first(EventSize()))) break;
    event.source->newest_shown = newest_shown_ = next->first;
  }
  while (shown_ > EventSocket::kMostEvents) Report();
}

EventQueue::Event EventQueue::Report() {
  const Event event = events_.extract(events_.begin()).mapped().event;
  shown_ -= shown_ != 0 ? 1 : 0;
  ++event.source->reported;
  return event;
}

std::optional<EventQueue::Event> EventQueue::Pop() {
  ib_uverbs_async_event_desc next{};
  const bool any = event_socket_.Take(std::as_writable_bytes(std::span(&next, 1)));
  const auto is_next = [&](const Event& event) {
    return any && event.source->user_handle == next.element && event.type == next.event_type;
  };
  while (shown_ != 0 && !is_next(events_.begin()->second.event)) Report();
  if (events_.empty()) return std::nullopt;
  const Event event = Report();
  event.source->last_taken = last_taken = check::Here();
  Show();
  return event;
}

const EventQueue::Source& EventQueue::Forget(Source& source) {
  if (!events_.contains(source.newest)) return source;
  if (events_.contains(source.newest_shown)) {
    size_t left = 0;
    while (event_socket_.Take({})) ++left;
    while (shown_ > left) Report();
    shown_ = newest_shown_ = 0;
  }
  while (const auto gone = events_.extract(source.newest)) source.newest = gone.mapped().earlier;
  Show();
  return source;
}

void EventQueue::AfterForkInChild() {
  event_socket_.AfterForkInChild();
  shown_ = newest_shown_ = 0;
  Show();
}

}  // namespace urxe::process
