#pragma once

#include <boost/json/object.hpp>
#include <optional>
#include <string>

#include "proto/wire.pb.h"

namespace halfmq::broker::http {

// An HTTP response, apart from how it is framed.
struct Page {
  unsigned status = 200;
  std::string_view type;
  std::string body;
  bool asks_for_password = false;  // A browser then shows its own sign-in dialog.
};

[[nodiscard]] Page json_page(const boost::json::object& object, unsigned status = 200);
[[nodiscard]] Page error_page(unsigned status, std::string_view reason);
[[nodiscard]] Page refusal_page(wire::Refusal::Code code, std::string_view reason);
// One of the admin page's files.
[[nodiscard]] std::optional<Page> asset(std::string_view path);

}  // namespace halfmq::broker::http
