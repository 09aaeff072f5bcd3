#include "emulator/process/event_queue.h"

#include <utility>

#include "emulator/check/reporting.h"

namespace urxe::process {

Result<std::shared_ptr<EventQueue>> EventQueue::Create() {
  auto event_socket = EventSocket::Create();
  if (!event_socket) return Pass(event_socket);
  return std::make_shared<EventQueue>(std::move(*event_socket));
}

void EventQueue::Push(Event event) {
  events_.push_back(event);
  ++event.source->waiting;
  event_socket_.Show(events_.size());
}

std::optional<EventQueue::Event> EventQueue::Pop() {
  std::optional<Event> event;
  if (!events_.empty()) {
    event = events_.front();
    events_.pop_front();
    --event->source->waiting;
    ++event->source->reported;
    event->source->last_taken = last_taken = check::Here();
  }
  event_socket_.Show(events_.size());
  return event;
}

void EventQueue::Forget(Source& source) {
  if (std::exchange(source.waiting, 0) == 0) return;
  std::erase_if(events_, [&](const Event& event) { return event.source == &source; });
  event_socket_.Show(events_.size());
}

}  // namespace urxe::process
