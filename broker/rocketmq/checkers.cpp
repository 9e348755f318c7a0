#include "broker/rocketmq/checkers.hpp"
#include "broker/rocketmq/incoming.hpp"

namespace halfmq::broker::rocketmq {

InstanceId Checkers::add(const std::string& group) {
  if (!groups_.contains(group) && (groups_.size() >= kMaxGroups || wire::check_name("group", group))) return {};
  return groups_.try_emplace(group, check_back_, replies_, group).first->second.instance();
}

void Checkers::keep_only(const std::set<std::string>& groups) {
  std::erase_if(groups_, [&](const auto& group) { return !groups.contains(group.first); });
  for (const std::string& group : groups) add(group);
}

Checkers::OfGroup::OfGroup(CheckBack& check_back, Replies& replies, const std::string& group)
    : check_back_(check_back), replies_(replies), instance_(check_back.next_stand_in()) {
  check_back.attach(*this, instance_, group, {std::string(kCheckerName)});
}

void Checkers::OfGroup::check(TxnId id, const HeldTxn& txn, std::uint32_t number) {
  if (!replies_.has_room_for_check()) return;
  Listing half = listing_of(id, txn);
  half.properties.emplace(property::kChecks, std::to_string(number));
  const std::string own_id = offset_id(replies_.broker(), half.address);
  const std::string client_id = txn.alias.empty() ? own_id : std::string(client_id_in(txn.alias));
  Fields fields{{{"commitLogOffset", std::to_string(raw(half.address))},
                 {"tranStateTableOffset", std::to_string(half.offset)},
                 {"msgId", client_id},
                 {"transactionId", client_id},
                 {"offsetMsgId", own_id},
                 {"topic", half.topic},
                 {"bname", std::string(kBrokerName)}}};
  replies_.ask(Code::check_transaction, std::move(fields), std::move(half));
}

}  // namespace halfmq::broker::rocketmq
