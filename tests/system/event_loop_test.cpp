#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

namespace asio = boost::asio;

struct Clients {
  BrokerProcess broker;
  asio::io_context loop;
  Collected warnings;
  Producer producer = Producer::connect({.connection = logging(), .group = "shop"}).value();
  Receiver receiver = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  Message paid{.topic = "orders", .body = "paid"};
  Strings seen;

  ConnectionOptions logging() {
    ConnectionOptions connection = to(broker);
    connection.log = [this](std::string_view line) { warnings.add(std::string(line)); };
    return connection;
  }

  void note(std::string what) {
    seen.push_back(loop.get_executor().running_in_this_thread() ? std::move(what) : "elsewhere");
  }

  asio::awaitable<void> with_asio() {
    const std::vector<Message> messages{paid};
    auto transaction = co_await producer.prepare_async(messages)(asio::use_awaitable);
    note(error_of(co_await receiver.receive_async(10ms)(asio::use_awaitable)));
    note(error_of(co_await transaction->commit_async()(asio::use_awaitable)));
    auto delivery = co_await receiver.receive_async(kPatience)(asio::use_awaitable);
    note(delivery->message().body);
    Batch batch = producer.batch();
    batch.acknowledge(std::move(delivery).value());
    note(error_of(co_await batch.commit_async()(asio::use_awaitable)));
    const Message nameless;
    note(std::string(to_string((co_await producer.send_async(nameless)(asio::use_awaitable)).error().code)));
  }
};

TEST_CASE_METHOD(Clients, "an Asio coroutine awaits each call, on its own loop, which runs until then") {
  auto done = asio::co_spawn(loop, with_asio(), asio::use_future);
  loop.run();
  done.get();
  CHECK(seen == Strings{"timed_out: no message arrived in time", "ok", "paid", "ok", "invalid"});
}

TEST_CASE_METHOD(Clients, "an operation takes Asio's other tokens") {
  CHECK(producer.send_async(paid)(asio::use_future).get().ok());
  receiver.receive_async(kPatience)(asio::bind_executor(
      loop, [this, own = std::make_unique<int>()](Result<Delivery> got) { note(got->message().body); }));
  loop.run();
  CHECK(seen == Strings{"paid"});
}

// The least that a library of coroutines has.
struct Detached {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    // NOLINTBEGIN(readability-convert-member-functions-to-static)
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
    // NOLINTEND(readability-convert-member-functions-to-static)
  };
};

Detached with_own_coroutines(Clients* clients) {
  const auto work = asio::make_work_guard(clients->loop);
  const auto schedule = [clients](std::coroutine_handle<> handle) { asio::post(clients->loop, handle); };
  clients->note(error_of(co_await clients->producer.send_async(clients->paid).via(schedule)));
  auto delivery = co_await clients->receiver.receive_async(kPatience).via(schedule);
  clients->note(delivery->message().body);
}

TEST_CASE_METHOD(Clients, "any other coroutine awaits a call through its own scheduler") {
  with_own_coroutines(this);
  loop.run();
  CHECK(seen == Strings{"ok", "paid"});
}

TEST_CASE_METHOD(Clients, "callbacks may be move-only or empty, and each receive ends exactly once") {
  Collected ended;
  const auto noting = [&](const std::string& name) {
    return [&, name, own = std::vector<std::unique_ptr<int>>(1)](const auto& result) {
      ended.add(name + " " + error_of(result));
    };
  };
  receiver.receive_async(kPatience, noting("first")).value();
  receiver.receive_async(kPatience, noting("second")).value();
  receiver.receive_async(1ms, noting("hasty")).value();
  ended.await(1);
  producer.send_async(paid, {}).value();
  ended.await(2);
  producer.send_async({.topic = "other"}, std::function<void(Result<MessageId>)>()).value();
  producer.prepare_async({{.topic = "other"}}, nullptr).value();
  producer.prepare({{.topic = "other"}})->commit_async(nullptr).value();
  producer.send_async({.topic = "other"}, noting("send")).value();
  ended.await(3);
  CHECK(warnings.get().empty());
  receiver.close().value();
  CHECK(ended.get() == Strings{"hasty timed_out: no message arrived in time", "first ok", "send ok",
                               "second closed: the receiver has been stopped"});
  CHECK(receiver.receive_async(1s, noting("late")).error().code == ErrorCode::closed);
}

TEST_CASE_METHOD(Clients, "a receive's callback can call the receiver again while that closes") {
  Collected results;
  const auto again = [&](const Result<Delivery>&) {
    results.add(error_of(receiver.receive_async(kPatience, [](const Result<Delivery>&) {})));
  };
  receiver.receive_async(kPatience, again).value();
  receiver.close().value();
  CHECK(results.get() == Strings{"closed: the receiver has been stopped"});
}

TEST_CASE_METHOD(Clients, "a blocking call in a receive's callback returns, and does not hang the receiver") {
  Collected results;
  producer.send(paid).value();
  const auto block = [&](Result<Delivery> delivery) {
    results.add(error_of(delivery->ack()));
    results.add(error_of(receiver.receive(kPatience)));
    results.add(error_of(receiver.close()));
  };
  receiver.receive_async(kPatience, block).value();
  CHECK_THAT(results.await(3).at(1), Mentions("cannot make a blocking call"));
  CHECK(wait_until([&] { return progress(broker, "stock").backlog == 0; }));
}

}  // namespace
}  // namespace halfmq::test
