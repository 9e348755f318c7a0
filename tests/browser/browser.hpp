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
    std::ignore =
        wait_until([&] { return driver_.status() || driver_.output().find("successfully") != std::string::npos; });
    REQUIRE_THAT(driver_.output() + driver_.errors(), Mentions("started successfully"));
    const boost::json::array flags{"--headless",
                                   "--no-sandbox",
                                   "--disable-dev-shm-usage",
                                   "--no-proxy-server",
                                   "--window-size=1240,690",
                                   "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                                   "--user-data-dir=" + home_ / "profile"};
    const boost::json::object wanted{{"acceptInsecureCerts", true}, {"goog:chromeOptions", {{"args", flags}}}};
    session_ = "/session/" +
               std::string(post("/session", {{"capabilities", {{"alwaysMatch", wanted}}}}).at("sessionId").as_string());
    command("Browser.setDownloadBehavior", {{"behavior", "allow"}, {"downloadPath", home_.path().string()}});
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() { CHECK_NOTHROW(http(origin_ + session_, {"-X", "DELETE"})); }

  // A page of another site.
  [[nodiscard]] std::string elsewhere() const { return origin_ + "/status"; }

  void open(const std::string& url) const { post("/url", {{"url", url}}); }
  void open(const BrokerProcess& broker, const std::string& view) const {
    open("http://" + broker.admin_address() + "/#" + view);
  }
  void go_back() const { post("/back", {}); }
  void reload() const { post("/refresh", {}); }
  // One of Chromium's DevTools commands.
  void command(const std::string& name, const boost::json::object& parameters) const {
    post("/goog/cdp/execute", {{"cmd", name}, {"params", parameters}});
  }
  void set_screen(int width, int height, const std::string& scheme = "light") const {
    command("Emulation.setDeviceMetricsOverride",
            {{"width", width}, {"height", height}, {"deviceScaleFactor", 1}, {"mobile", false}});
    const boost::json::object feature{{"name", "prefers-color-scheme"}, {"value", scheme}};
    command("Emulation.setEmulatedMedia", {{"features", boost::json::array(1, feature)}});
  }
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

  void await_that(const std::string& condition) const {
    const bool holds = wait_until([&] { return evaluate("Boolean(" + condition + ")") == true; });
    CAPTURE(condition, evaluate("document.body.innerText"));
    REQUIRE(holds);
  }
  [[nodiscard]] std::string text_of(const std::string& selector) const {
    return std::string(evaluate("document.querySelector(" + literal(selector) + ").innerText").as_string());
  }
  [[nodiscard]] bool has_in_view(const std::string& selector) const {
    return evaluate("((box) => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)(document.querySelector(" +
                    literal(selector) + ").getBoundingClientRect())") == true;
  }

  // These wait for their element. The page may replace it at any time, so they find it and use it in one step.
  void click(const std::string& scope, const std::string& label) const {
    await_that("[...document.querySelectorAll(" + literal(scope + " :is(a, button)") +
               ")].filter((one) => one.innerText === " + literal(label) +
               ").some((one) => (one.focus(), one.click(), true))");
  }
  void type(const std::string& selector, const std::string& text) const {
    await_that("[...document.querySelectorAll(" + literal(selector) + ")].some((one) => (one.focus(), one.value = " +
               literal(text) + ", one.dispatchEvent(new Event('input'))))");
  }
  void search(const std::string& text) const {
    type("header input", text);
    evaluate("document.querySelector('header form').requestSubmit()");
  }
  void sign_in(const std::string& user, const std::string& password) const {
    await("Password");
    type("[name=user]", user);
    type("[name=password]", password);
    click("#sign-in", "Sign in");
  }
  // Answers the question that a remedy asks, once it mentions `effect`.
  void confirm(const std::string& label, const std::string& effect) const {
    await_that("document.querySelector('dialog')?.innerText.includes(" + literal(effect) + ")");
    click("dialog", label);
  }

  // Waits for the file, and takes it away.
  [[nodiscard]] std::string downloaded(const std::string& name) const {
    const std::filesystem::path file = home_ / name;
    REQUIRE(wait_until([&] { return exists(file) && file_size(file) > 0; }));
    const std::string content = harness::read_file(file);
    remove(file);
    return content;
  }

  // Into build/screenshots/, for people to look at.
  void photograph(const std::string& name) const {
    const std::filesystem::path folder = harness::sibling_program("../screenshots");
    create_directories(folder);
    std::ofstream(folder / (name + ".png"), std::ios::binary)
        << wire::from_base64(http(origin_ + session_ + "/screenshot").json().at("value").as_string());
  }

 private:
  static std::string literal(const std::string& text) { return boost::json::serialize(boost::json::value(text)); }

  boost::json::value post(const std::string& path, const boost::json::object& body) const {
    const HttpAnswer answer = http(origin_ + session_ + path, {"--json", boost::json::serialize(body)});
    CAPTURE(body, answer.body);
    REQUIRE(answer.status == 200);
    return answer.json().at("value");
  }

  TemporaryDirectory home_;
  // Left to itself, the driver picks a port that is free for IPv6, and gives up if that is taken for IPv4.
  harness::ReservedPort port_;
  Process driver_{{"env", "HOME=" + home_.path().string(), "chromedriver",
                   "--port=" + port_.address().substr(port_.address().find(':') + 1)}};
  std::string origin_ = "http://" + port_.address();
  std::string session_;
};

}  // namespace halfmq::test
