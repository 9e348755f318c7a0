#include "halfmq/batch.hpp"

#include "client/connection/convert.hpp"
#include "client/sender.hpp"

namespace halfmq {

using WhenFull = client::Channel::WhenFull;

struct Batch::Contents {
  wire::Request request;
  std::size_t weight = 0;
  Status fault;
  std::vector<Delivery> deliveries;

  void settle(const Status& outcome) {
    for (Delivery& delivery : deliveries) {
      if (outcome) {
        delivery.ack_async();  // The broker has settled it. This only lets its consumer forget it, in the right order.
      } else if (outcome.error().code == ErrorCode::invalid || outcome.error().code == ErrorCode::too_large ||
                 outcome.error().code == ErrorCode::forbidden) {
        delivery.fail(outcome.error().message);
      } else {
        delivery.give_back();  // If the batch was stored after all, the broker ignores this.
      }
    }
  }
};

Batch::Batch(std::shared_ptr<client::Sender> sender)
    : sender_(std::move(sender)), contents_(std::make_shared<Contents>()) {}
Batch::Batch(Batch&& other) noexcept = default;
Batch& Batch::operator=(Batch&& other) noexcept = default;
Batch::~Batch() = default;

void Batch::send(Message message) {
  if (!contents_->fault) return;
  auto& messages = *contents_->request.mutable_send()->mutable_messages();
  client::to_wire(std::move(message), *messages.Add());
  contents_->weight += wire::weight_of(messages.rbegin()->content());
  if (contents_->weight <= wire::kMaxTransactionBytes &&
      std::cmp_less_equal(messages.size(), wire::kMaxTransactionMessages))
    return;
  if (const auto violation = wire::check_messages(messages)) contents_->fault = client::from_wire(*violation);
  contents_->request.Clear();
}

void Batch::acknowledge(Delivery delivery) {
  if (!delivery.source_)
    contents_->fault = Error{ErrorCode::invalid, "the batch has a delivery that was settled already"};
  const client::Receipt& receipt = delivery.receipt_;
  auto& all = *contents_->request.mutable_send()->mutable_acknowledge();
  if (all.empty() || all.rbegin()->group_id() != receipt.group_id || all.rbegin()->consumer() != receipt.consumer) {
    all.Add()->set_group_id(receipt.group_id);
    all.rbegin()->set_consumer(receipt.consumer);
  }
  all.rbegin()->add_addresses(receipt.address);
  contents_->deliveries.push_back(std::move(delivery));
}

Result<TransactionId> Batch::commit() {
  if (contents_->fault && !contents_->request.has_send()) return TransactionId{};
  return sender_->channel().await<Result<TransactionId>>([this](auto done) { return start(true, std::move(done)); });
}

Status Batch::commit_async(Callback done) { return start(false, std::move(done)); }

Status Batch::start(bool wait_for_room, Callback done) {
  const auto contents = std::exchange(contents_, std::make_shared<Contents>());
  const auto finish = [contents, done = std::move(done)](Result<TransactionId> result) {
    contents->settle(Status(result));
    if (done) done(std::move(result));
  };
  Status started = contents->fault;
  if (started)
    started = sender_->send(std::move(contents->request),
                            {.when_full = wait_for_room ? WhenFull::wait : WhenFull::refuse}, finish);
  if (!started) contents->settle(started);
  return started;
}

void Batch::roll_back() {
  for (const auto contents = std::exchange(contents_, std::make_shared<Contents>());
       Delivery & delivery : contents->deliveries) {
    delivery.fail("its batch was rolled back");
  }
}

}  // namespace halfmq
