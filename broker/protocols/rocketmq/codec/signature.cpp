#include "broker/protocols/rocketmq/codec/signature.hpp"

#include <map>

namespace halfmq::broker::rocketmq {

void check_signature(Caller& caller, const Request& request) {
  if (!caller.has_users()) return caller.require_fit_transport();
  // Java's binary header can have a field twice. Two values would let one be signed and the other be used.
  std::map<std::string_view, std::string_view> sorted;
  for (const auto& [name, value] : request.fields.all) {
    if (sorted.emplace(name, value).first->second != value)
      throw RemotingError(Status::no_permission, "a field has two values");
  }
  // The Go client leaves SecurityToken out of the text that it signs, so both forms are accepted.
  std::vector<std::string> texts(sorted.contains("SecurityToken") ? 2 : 1);
  for (const auto& [name, value] : sorted) {
    if (name != "Signature") texts.front() += value;
    if (name != "Signature" && name != "SecurityToken" && texts.size() > 1) texts.back() += value;
  }
  for (std::string& text : texts) text += request.body;
  caller.sign_in(sorted["AccessKey"], sorted["Signature"], texts);
}

}  // namespace halfmq::broker::rocketmq
