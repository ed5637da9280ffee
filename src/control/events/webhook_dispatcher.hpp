#pragma once

#include <set>

#include "control/events/events.hpp"
#include "control/events/webhook_sender.hpp"

namespace space::control {

// Delivers events to webhooks, each at least once. A delivery is stored before its first attempt,
// and is marked as done only after the receiver has accepted it.
//
// Each webhook with work has a task of its own, so a slow receiver delays only its own deliveries.
class WebhookDispatcher {
 public:
  WebhookDispatcher(const Executor& executor, store::Store& store, Events& events,
                    WebhookSender& sender)
      : executor_(executor), store_(store), events_(events), sender_(sender), tasks_(executor) {}

  // Runs until cancelled.
  Task<> run();

 private:
  struct Round {
    Webhook webhook;
    WebhookSender::Firewall firewall;
    std::vector<Delivery> due;
  };

  Task<> look_for_work();
  Task<> serve(WebhookId id);
  Task<> attempt(const Round& round, Delivery delivery);

  Executor executor_;
  store::Store& store_;
  Events& events_;
  WebhookSender& sender_;
  std::set<WebhookId> active_;
  TaskGroup tasks_;
};

}  // namespace space::control
