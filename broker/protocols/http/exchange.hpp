#pragma once

#include <optional>

#include "broker/protocols/http/page.hpp"
#include "broker/protocols/http/selection.hpp"

namespace halfmq::broker::http {

// Answers one API request by making native ones. Most need only one. A filtered or sorted list and an export need one
// for each page of the whole list, and other clients are served in between.
class Exchange {
 public:
  // `fields` go into the answer too. Throws a Refusal or std::invalid_argument.
  Exchange(std::string endpoint, Parameters parameters, std::string_view body, boost::json::object fields = {});

  [[nodiscard]] const wire::Request& request() const { return request_; }
  // Takes the response to request(). Returns the answer, or nothing if request() is now the next one to make.
  [[nodiscard]] std::optional<Page> take(const wire::Response& response);
  // How much of the answer it holds so far.
  [[nodiscard]] std::size_t bytes() const {
    return (export_ ? export_->text.size() : 0) + (selection_ ? selection_->bytes() : 0);
  }

 private:
  struct Export {
    bool is_csv = false;
    listing::Filter filter;
    std::set<std::string, std::less<>> ids;  // Empty means all.
    std::string text;

    void add(const wire::DeadLetters::DeadLetter& letter);
  };

  [[nodiscard]] static Export export_in(Parameters& parameters);

  std::string endpoint_;
  Parameters parameters_;
  boost::json::object fields_;
  std::optional<Selection> selection_;
  std::optional<Export> export_;
  wire::Request request_;
};

}  // namespace halfmq::broker::http
