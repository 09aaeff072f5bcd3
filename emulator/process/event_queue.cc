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
  events_.push_back(event);
  ++event.source->waiting;
  Show();
}

void EventQueue::Show() {
  for (; shown_ < events_.size(); ++shown_) {
    const ib_uverbs_async_event_desc shown{events_[shown_].source->user_handle,
                                           events_[shown_].type};
    if (!event_socket_.Send(std::as_bytes(std::span(&shown, 1)).first(EventSize()))) break;
  }
  while (shown_ > EventSocket::kMostEvents) Report();
}

EventQueue::Event EventQueue::Report() {
  const Event event = events_.front();
  events_.pop_front();
  shown_ -= shown_ != 0 ? 1 : 0;
  --event.source->waiting;
  ++event.source->reported;
  return event;
}

std::optional<EventQueue::Event> EventQueue::Pop() {
  ib_uverbs_async_event_desc next{};
  const bool any = event_socket_.Take(std::as_writable_bytes(std::span(&next, 1)));
  const auto is_next = [&](const Event& event) {
    return any && event.source->user_handle == next.element && event.type == next.event_type;
  };
  while (shown_ != 0 && !is_next(events_.front())) Report();
  if (events_.empty()) return std::nullopt;
  const Event event = Report();
  event.source->last_taken = last_taken = check::Here();
  Show();
  return event;
}

const EventQueue::Source& EventQueue::Forget(Source& source) {
  if (source.waiting == 0) return source;
  size_t left = 0;
  while (event_socket_.Take({})) ++left;
  while (shown_ > left) Report();
  std::erase_if(events_, [&](const Event& event) { return event.source == &source; });
  source.waiting = shown_ = 0;
  Show();
  return source;
}

void EventQueue::AfterForkInChild() {
  event_socket_.AfterForkInChild();
  shown_ = 0;
  Show();
}

}  // namespace urxe::process
