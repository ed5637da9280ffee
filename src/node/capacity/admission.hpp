#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "base/async.hpp"
#include "base/guard.hpp"
#include "model/ids.hpp"

namespace space::node {

struct Capacity {
  // The memory for sandboxes. 0 means that it is derived from the host's memory.
  int64_t memory_mib = 0;
  double overcommit = 10;  // The sizes of all machines may add up to this multiple of `memory_mib`.
  // How long a start may wait for memory. The wait for a turn needs no timeout, because every boot
  // has one.
  Duration wait_timeout = 5min;
};

// The queue that decides which machine starts next. Only a few machines boot at once, and each of
// them holds a "turn". A machine is admitted when a turn is free, the memory that it needs at once
// is really free, and its full size fits within the overcommit limit. Organisations are served
// round-robin.
class Admission {
 public:
  struct Request {
    OrgId org;
    int64_t size_mib = 0;
    int64_t start_mib = 0;     // The memory that the machine will use as soon as it has started.
    bool may_preempt = false;  // Idle sandboxes may be suspended to make room for it.
  };

  // A reservation, which is released when its last copy is destroyed.
  using Share = SharedGuard;
  struct Ticket {
    Share turn;    // Held until the machine has started.
    Share memory;  // Held until the machine ends.
  };

  Admission(const Capacity& capacity, size_t turns, std::function<int64_t()> free_mib)
      : capacity_(capacity), turns_(turns), free_mib_(std::move(free_mib)) {}

  // Waits until the machine is admitted. Throws Code::no_capacity if the machine is larger than the
  // node, or if it still does not fit after `wait_timeout`.
  Task<Ticket> enter(Request request);
  // Admits a pool's machine, which no client is waiting for. Returns nullopt unless the queue is
  // empty and there is plenty of free memory.
  std::optional<Ticket> try_enter_background(const Request& request);
  bool has_room_for_background(const Request& request) const;
  // Reserves memory without waiting or checking, as for a machine that is running already.
  Share occupy(int64_t size_mib);

  // A callback that ends or suspends one machine to free memory, and returns false if it cannot.
  using MakeRoom = std::function<Task<bool>(bool may_preempt)>;
  void on_shortage(MakeRoom make_room) { make_room_ = std::move(make_room); }
  // The background loop. While a start is waiting for memory, it tries to make room and polls the
  // free memory, since no event announces that memory has become free.
  Task<> run();

  bool is_quiet() const { return waiting_.empty() && turns_taken_ == 0; }
  size_t waiting() const { return waiting_.size(); }
  int64_t committed_mib() const { return committed_mib_; }

 private:
  struct Waiter {
    Request request;
    uint64_t round = 0;
    std::optional<Time> short_since;
    std::optional<Ticket> ticket;
    bool has_expired = false;
    Notifier decided;
  };

  void dispatch();
  bool fits(const Request& request, int64_t free_mib) const;
  Ticket issue(const Request& request, size_t turns);

  Capacity capacity_;
  size_t turns_;
  std::function<int64_t()> free_mib_;
  MakeRoom make_room_;
  size_t turns_taken_ = 0;
  int64_t committed_mib_ = 0;
  // Reserved for machines that are starting, and have not yet allocated it.
  int64_t promised_mib_ = 0;
  uint64_t round_ = 0;
  // Sorted by round. An organisation has at most one waiter in each round.
  std::list<Waiter*> waiting_;
  bool is_short_ = false;
  Notifier shortage_;
};

}  // namespace space::node
