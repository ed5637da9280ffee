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
  int64_t memory_mib = 0;  // 0: the host's.
  double overcommit = 10;  // How many times that memory the sizes of all machines may add up to.
  Duration wait_limit = 5min;  // For memory. A wait for a turn always ends by itself.
};

// Decides which machine starts next. One starts when there is a free turn, the memory that it needs
// is really free, and its size is within the overcommit. Organisations take turns.
class Admission {
 public:
  struct Request {
    OrgId org;
    int64_t size_mib = 0;
    int64_t start_mib = 0;     // What it will use as soon as it is up.
    bool may_preempt = false;  // Idle sandboxes may be suspended to make room for it.
  };

  // Each is given back when it is dropped.
  using Share = SharedGuard;
  struct Ticket {
    Share turn;    // Until it is up.
    Share memory;  // Until it ends.
  };

  Admission(const Capacity& capacity, size_t turns, std::function<int64_t()> free_mib)
      : capacity_(capacity), turns_(turns), free_mib_(std::move(free_mib)) {}

  // Throws Code::no_capacity if it could never fit, or has not within the limit.
  Task<Ticket> enter(Request request);
  // For a machine that no one has asked for yet: only while no one waits, and with room to spare.
  std::optional<Ticket> try_enter_background(const Request& request);
  bool has_room_for_background(const Request& request) const;
  // For one that runs already.
  Share occupy(int64_t size_mib);

  // Ends or suspends one machine, and returns false if there is none that it may.
  using MakeRoom = std::function<Task<bool>(bool may_preempt)>;
  void on_shortage(MakeRoom make_room) { make_room_ = std::move(make_room); }
  // Looks again while someone waits for memory, since nothing announces that some is free.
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
  int64_t promised_mib_ = 0;  // To machines that are starting, and have not taken it yet.
  uint64_t round_ = 0;
  std::list<Waiter*> waiting_;  // By round. An organisation has one waiter in each.
  bool is_short_ = false;
  Notifier shortage_;
};

}  // namespace space::node
