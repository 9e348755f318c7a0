#include "broker/rocketmq/checkers.hpp"

#include "broker/rocketmq/resends.hpp"

namespace halfmq::broker::rocketmq {

void Checkers::add(const std::string& group) {
  if (groups_.size() < kMaxGroups && !wire::check_name("group", group))
    groups_.try_emplace(group, check_back_, replies_, group);
}

void Checkers::keep_only(const std::set<std::string>& groups) {
  std::erase_if(groups_, [&](const auto& group) { return !groups.contains(group.first); });
  for (const std::string& group : groups) add(group);
}

Checkers::OfGroup::OfGroup(CheckBack& check_back, Replies& replies, const std::string& group)
    : check_back_(check_back), replies_(replies) {
  check_back.attach(*this, InstanceId{}, group, {std::string(kCheckerName)});
}

void Checkers::OfGroup::check(TxnId id, const HeldTxn& txn, std::uint32_t number) {
  if (replies_.unsent_bytes() >= CheckBack::kMaxUnsentBytes) return;
  Listing half = listing_of(id, txn);
  half.properties.emplace(property::kChecks, std::to_string(number));
  const std::string own_id = offset_id(replies_.broker(), half.address);
  const std::string client_id = txn.alias.empty() ? own_id : std::string(Resends::client_id_in(txn.alias));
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
