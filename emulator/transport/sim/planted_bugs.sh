# shellcheck shell=bash
# Bugs that the simulator must catch. Whoever sources this defines
#
#   bug NAME FILE RIGHT WRONG
#
# where FILE is in emulator/transport, and has the text RIGHT once.

# Safety.
bug 'A duplicate atomic runs again' responder.cc \
  'AnswerAtomic(*result);' \
  'AnswerAtomic({result->psn, executor_.Atomic(duplicate).value_or(0)});'
bug 'An ACK completes a READ whose response was lost' completer.cc \
  'if (!work.wqe.operation->CarriesData()) return false;' \
  'if (work.wqe.operation->IsAtomic()) return false;'
bug 'PSNs are compared as if they did not wrap' responder.cc \
  'ahead = request.psn - expected_;' \
  'ahead = request.psn.Value() - expected_.Value();'
bug 'A train takes one PSN' responder.cc \
  'Consume(request.count,' \
  'Consume(1,'
bug 'A fence lets one READ be outstanding' requester.cc \
  'fenced && flight_.CreditsTaken() > 0' \
  'fenced && flight_.CreditsTaken() > 1'
bug 'A repeated FLUSH is answered before the disk is done' responder.cc \
  'persisting_key_) return Acknowledge();' \
  'persisting_key_) return AnswerEmpty(request.psn);'
bug 'A bind passes an earlier request' requester.cc \
  'if (flight_.Size() != 0) break;' \
  'if (flight_.Size() > 1) break;'
bug 'SEND_WITH_INV invalidates only if it is one packet' executor.cc \
  'placed && opcode.Has(wire::kIeth)' \
  'placed && opcode.Has(wire::kIeth) && opcode.IsFirst()'
bug 'UC overlooks a gap within a message' unreliable_receiver.cc \
  'if (follows && in_message_ &&' \
  'if (in_message_ &&'
bug 'A QP that fails in mid-message loses its receive' executor.cc \
  'qp_.FailReceive(receive_, status,' \
  'if (status != WcStatus::kFlushed) qp_.FailReceive(receive_, status,'
bug 'An injected status strikes the wrong request' request.cc \
  'std::exchange(qp.last_checked, wqe.serial) != wqe.serial' \
  'wqe.serial != 0'
bug 'A request gets one try too few' retry_timer.cc \
  'retries_ >= qp_.attributes.retry_count' \
  'retries_ + 1 >= qp_.attributes.retry_count'
bug 'rnr_retry allows one retry too many' retry_timer.cc \
  'rnr_retries_++ >= allowed' \
  'rnr_retries_++ > allowed'

# Relaxed and unordered MRs.
bug 'An ACK passes the stores that it acknowledges' responder.cc \
  'qp_.reorderer.Afterwards([this, reply, urgency]' \
  'std::invoke([this, reply, urgency]'
bug 'An atomic passes earlier stores' executor.cc \
  'qp_.reorderer.Holding() &&' \
  'qp_.reorderer.Holding() && !InfoOf(*request.opcode).IsAtomic() &&'
bug 'A cut-off UC message lands on the next' executor.cc \
  'if (taken_) qp_.reorderer.Land();' \
  ''

# Progress.
bug 'A lost ACK is not repeated' responder.cc \
  'if (!read_) AcknowledgeIfOwed' \
  'if (read_) AcknowledgeIfOwed'
bug 'A lost fatal NAK is not repeated' responder.cc \
  'request.psn - fatal_nak_->psn <= 0' \
  'request.psn - fatal_nak_->psn < 0'
bug 'A slow disk looks like a dead peer' completer.cc \
  'if (answer.state == wire::Echo::State::kBusy) return timer_.Restart(now);' \
  ''
bug 'A descheduled peer looks like a dead one' retry_timer.cc \
  'return Due::kInquiry;' \
  'return silent_ = true, Due::kInquiry;'
bug 'A full socket costs a retry' completer.cc \
  'peer_.overflows.there = answer.overflows;' \
  ''
bug 'One atomic more is in flight than can be replayed' requester.cc \
  'flight_.CreditsTaken() < qp_.attributes.max_rd_atomic' \
  'flight_.CreditsTaken() <= qp_.attributes.max_rd_atomic'
bug 'A failed QP keeps its share of the bytes in flight' peer.cc \
  'Update(sender, 0, false);' \
  ''
bug 'Requests behind a FLUSH wait for the next packet' responder.cc \
  'return Resume(now);' \
  'return static_cast<void>(now);'
bug 'After one timeout, packets go one by one' completer.cc \
  'holding_ = gone_back_ = false;' \
  'gone_back_ = false;'
bug 'A paced UC or UD sender is not woken' unreliable_sender.cc \
  'qp_.scheduler.WakeAt(clear_at);' \
  ''
