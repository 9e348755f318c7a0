#include "broker/protocols/native/response_writer.hpp"

#include <algorithm>

#include "proto/framing.hpp"

namespace halfmq::broker {

namespace {

// The fields of a response that are filled in from the log, in order.
auto blanks_of(wire::Response& response) {
  boost::container::small_vector<std::string*, 2> blanks;
  const auto add = [&](wire::Delivery& delivery) {
    blanks.push_back(delivery.mutable_content());
    if (delivery.has_failure()) blanks.push_back(delivery.mutable_failure());
  };
  if (response.has_delivery()) {
    add(*response.mutable_delivery());
  } else if (response.has_peeked()) {
    for (auto& message : *response.mutable_peeked()->mutable_messages()) add(message);
  } else if (response.has_check()) {
    for (auto& half : *response.mutable_check()->mutable_messages()) blanks.push_back(half.mutable_content());
  } else if (response.has_dead_letters()) {
    for (auto& letter : *response.mutable_dead_letters()->mutable_items()) {
      blanks.push_back(letter.mutable_failure());
      if (letter.has_content()) blanks.push_back(letter.mutable_content());
    }
  } else if (response.trace().has_content()) {
    blanks.push_back(response.mutable_trace()->mutable_content());
  }
  return blanks;
}

// A dead letter whose message is damaged stays in the list, so that it can be purged.
void drop_damaged_contents(wire::DeadLetters& letters, auto& bodies) {
  auto body = bodies.begin();
  for (auto& letter : *letters.mutable_items()) {
    ++body;  // The first is the letter's failure.
    if (!letter.has_content()) continue;
    letter.set_withheld((*body)->content.damage);
    if (!letter.withheld().empty()) letter.clear_content();
    body = letter.has_content() ? std::next(body) : bodies.erase(body);
  }
}

}  // namespace

void ResponseWriter::add(const wire::Response& response) {
  output_.add([&](std::string& frames) { wire::append_frame(frames, response); });
}

void ResponseWriter::add_in_order(wire::Response& response, std::span<const storage::Extent> contents) {
  const auto blanks = blanks_of(response);
  std::size_t filled = 0;
  for (; waiting_.empty() && filled < contents.size(); ++filled) {
    const auto cached = bodies_.find_small(contents[filled]);
    if (!cached) break;
    *blanks[filled] = *cached;
  }
  if (waiting_.empty() && filled == contents.size()) return add(response);

  Waiting& waiting = waiting_.emplace_back(Waiting{std::move(response)});
  for (const auto& extent : contents) {
    waiting.bodies.push_back(bodies_.want(extent));
    waiting_bytes_ += extent.size;
  }
}

bool ResponseWriter::catch_up() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    auto& [response, bodies] = waiting_.front();
    if (!std::ranges::all_of(bodies, &Body::ready)) return true;
    for (const SharedBody& body : bodies) waiting_bytes_ -= body->charge.bytes();
    if (response.has_dead_letters()) drop_damaged_contents(*response.mutable_dead_letters(), bodies);
    const auto damaged = std::ranges::find_if(bodies, [](const auto& body) { return !body->content.damage.empty(); });
    if (damaged == bodies.end()) {
      add_filled(response, {bodies.data(), bodies.size()});
    } else if (response.has_delivery()) {
      withhold_(Address{response.delivery().address()});
    } else if (response.call() != 0) {
      describe(Refusal(wire::Refusal::UNAVAILABLE, (*damaged)->content.damage), response);
      add(response);
    }
  }
  return false;
}

void ResponseWriter::add_filled(wire::Response& response, std::span<const SharedBody> bodies) {
  // A delivery's content goes straight from its body into the output.
  const auto blanks = blanks_of(response);
  for (std::size_t index = response.has_delivery() ? 1 : 0; index < bodies.size(); ++index)
    *blanks[index] = bodies[index]->content.bytes;
  if (!response.has_delivery()) return add(response);
  const std::string& content = bodies.front()->content.bytes;
  const bool shares = content.size() >= Bodies::kWorthSharing;
  response.mutable_delivery()->clear_content();
  output_.add([&](std::string& frames) {
    wire::append_up_to_content(frames, response.delivery(), content.size());
    if (!shares) frames += content;
  });
  if (shares) output_.add_shared(bodies.front(), content);
}

void ResponseWriter::abandon_reads() {
  for (const auto& [response, bodies] : std::exchange(waiting_, {})) {
    if (bodies.empty()) add(response);
  }
  waiting_bytes_ = 0;
}

}  // namespace halfmq::broker
