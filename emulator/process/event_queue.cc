#include "emulator/process/event_queue.h"

#include <utility>

namespace urxe::device {

Result<std::shared_ptr<EventQueue>> EventQueue::Create() {
  auto readiness = Readiness::Create();
  if (!readiness) return Pass(readiness);
  return std::make_shared<EventQueue>(std::move(*readiness));
}

void EventQueue::Push(Event event) {
  events_.push_back(event);
  ++event.source->waiting;
  readiness_.Show(events_.size());
}

std::optional<EventQueue::Event> EventQueue::Pop() {
  std::optional<Event> event;
  if (!events_.empty()) {
    event = events_.front();
    events_.pop_front();
    --event->source->waiting;
    ++event->source->reported;
  }
  readiness_.Show(events_.size());
  return event;
}

void EventQueue::Forget(Source& source) {
  if (std::exchange(source.waiting, 0) == 0) return;
  std::erase_if(events_, [&](const Event& event) { return event.source == &source; });
  readiness_.Show(events_.size());
}

}  // namespace urxe::device
