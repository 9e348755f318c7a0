// raft-rs aborts the process on some messages that no sound peer sends. These have a good checksum and a known sender.
#include "tests/support/sim_clients.hpp"
#include "tests/support/sim_cluster.hpp"

namespace halfmq::test {
namespace {

class Nonsense {
 public:
  Nonsense(std::uint32_t seed, broker::Engine& target) : random_(seed), target_(target) {}

  broker::PeerFrame next(const broker::Node& sender) {
    const raft::Status now = target_.node().status();
    const std::uint64_t end = raw(target_.log().tail().sealed_end());
    broker::PeerFrame frame{sender.envelope(), {}};
    const std::uint64_t index = near(now.last);
    if (const auto kind = random_() % 13; kind == 11) {
      frame.head.mutable_fetch()->set_position(near(end - 64));
    } else if (kind == 12) {
      frame.head.mutable_chunk()->set_serial(near(1));
    } else {
      peer::Raft& message = *frame.head.mutable_raft();
      message.set_kind(static_cast<std::uint32_t>(kind % 10));
      message.set_to(target_.node().id());
      message.set_term(near(now.term));
      message.set_index(index);
      message.set_log_term(near(now.term));
      message.set_commit(near(now.commit));
      message.set_commit_term(near(now.term));
      message.set_reject_hint(near(now.last));
      message.set_context(near(1));
      message.set_reject(random_() % 2 == 0);
    }
    if (random_() % 4 == 0) {
      frame.batches.push_back({storage::Position{near(end)},
                               random_() % 8 == 0,
                               storage::kFormatVersion,
                               {{near(index + 1), near(now.term)}, near(now.commit)},
                               std::make_shared<const std::string>()});
    }
    return frame;
  }

 private:
  std::uint64_t near(std::uint64_t right) {
    const std::array choices{right,      right,          right, right, right - 1, right + 1, std::uint64_t{0},
                             UINT64_MAX, random_() >> 3U};
    return choices.at(random_() % choices.size());
  }

  std::mt19937_64 random_;
  broker::Engine& target_;
};

TEST_CASE("no nonsense in a peer's frame ends a node") {
  const std::uint32_t seed = GENERATE(range(0U, 300U));
  SimCluster cluster(3, SimBroker::cramped());
  cluster.await_whole();
  SimProducer(cluster[0]).send("orders", "x");
  SimBroker& target = cluster[seed % 2];
  cluster.isolate(seed % 2);
  Nonsense nonsense(seed, target.engine());
  const auto run = [&] {
    for (std::size_t count = 0; count < 100; ++count) {
      target.engine().node().receive(nonsense.next(cluster[count % 2 == 0 ? 2 : 1 - seed % 2].engine().node()));
      target.move_clock(5ms);
      target.turn();
    }
  };
  CHECK_NOTHROW(run());
}

TEST_CASE("a peer's frame that is cut short or has a bit flipped is refused") {
  broker::PeerFrame frame;
  frame.head.mutable_raft()->set_term(7);
  frame.batches.push_back({.records = std::make_shared<const std::string>(std::string("\4\0\0\0", 4) + "body")});
  std::string bytes;
  for (const auto& part : encode(frame)) bytes += *part;
  bytes.erase(0, 4);
  CHECK(*broker::decode_peer_frame(bytes).batches.at(0).records == *frame.batches[0].records);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= 1;
    CHECK_THROWS_AS(broker::decode_peer_frame(flipped), wire::MalformedFrame);
    CHECK_THROWS_AS(broker::decode_peer_frame(bytes.substr(0, at)), wire::MalformedFrame);
  }
}

}  // namespace
}  // namespace halfmq::test
