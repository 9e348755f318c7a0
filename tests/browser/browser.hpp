#pragma once

#include <boost/json/serialize.hpp>
#include <fstream>

#include "proto/text.hpp"
#include "tests/support/http.hpp"

namespace halfmq::test {

// Headless Chromium, through WebDriver. It can resolve no name.
class Browser {
 public:
  Browser() {
    const std::string label = "started successfully on port ";
    REQUIRE(wait_until([&] { return driver_.output().find(label) != std::string::npos; }));
    const std::string log = driver_.output();
    origin_ = "http://127.0.0.1:" + std::to_string(std::stoi(log.substr(log.find(label) + label.size())));
    const boost::json::array flags{"--headless",
                                   "--no-sandbox",
                                   "--disable-dev-shm-usage",
                                   "--no-proxy-server",
                                   "--window-size=1240,690",
                                   "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                                   "--user-data-dir=" + home_ / "profile"};
    const boost::json::object wanted{{"goog:chromeOptions", {{"args", flags}}}};
    session_ = "/session/" +
               std::string(post("/session", {{"capabilities", {{"alwaysMatch", wanted}}}}).at("sessionId").as_string());
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() { CHECK_NOTHROW(http(origin_ + session_, {"-X", "DELETE"})); }

  // A page of another site.
  [[nodiscard]] std::string elsewhere() const { return origin_ + "/status"; }

  void open(const std::string& url) const { post("/url", {{"url", url}}); }
  boost::json::value evaluate(const std::string& expression) const {
    return post("/execute/sync", {{"script", "return " + expression}, {"args", boost::json::array()}});
  }

  // Waits until the page shows `text`, and returns all that it shows.
  std::string await(const std::string& text) const {
    std::string shown;
    std::ignore = wait_until(
        [&] { return (shown = evaluate("document.body.innerText").as_string()).find(text) != std::string::npos; });
    REQUIRE_THAT(shown, Mentions(text));
    return shown;
  }

  // The page may replace an element at any time, so these find it and use it in one step.
  void click(const std::string& scope, const std::string& label) const {
    evaluate("[...document.querySelectorAll('" + scope + " :is(a, button)')].find((one) => one.innerText === '" +
             label + "').click()");
  }
  void search(const std::string& text) const {
    evaluate("void (document.querySelector('input').value = " + boost::json::serialize(boost::json::value(text)) +
             ", document.querySelector('form').requestSubmit())");
  }

  // Into build/screenshots/, for people to look at.
  void photograph(const std::string& name) const {
    const std::filesystem::path folder = harness::sibling_program("../screenshots");
    create_directories(folder);
    std::ofstream(folder / (name + ".png"), std::ios::binary)
        << wire::from_base64(http(origin_ + session_ + "/screenshot").json().at("value").as_string());
  }

 private:
  boost::json::value post(const std::string& path, const boost::json::object& body) const {
    const HttpAnswer answer = http(origin_ + session_ + path, {"--json", boost::json::serialize(body)});
    CAPTURE(body, answer.body);
    REQUIRE(answer.status == 200);
    return answer.json().at("value");
  }

  TemporaryDirectory home_;
  Process driver_{{"env", "HOME=" + home_.path().string(), "chromedriver", "--port=0"}};
  std::string origin_;
  std::string session_;
};

}  // namespace halfmq::test
