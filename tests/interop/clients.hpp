// Runs RocketMQ's official clients, which scripts/build-interop has built, against a real broker.
#pragma once

#include <filesystem>

#include "tests/support/real.hpp"

namespace halfmq::test {

#define EACH_JAVA_RELEASE std::string(GENERATE("java4", "java5"))

class RocketMqClients {
 public:
  explicit RocketMqClients(const BrokerProcess& broker) : name_server_(broker.rocketmq_address()) {}

  explicit RocketMqClients(std::string name_server) : name_server_(std::move(name_server)) {}

  [[nodiscard]] const std::string& name_server() const { return name_server_; }
  [[nodiscard]] const TemporaryDirectory& home() const { return home_; }

  // `rest` are the JVM's further options, a class and its arguments. Without a name server, a client would look up an
  // outside host.
  [[nodiscard]] Strings java(const std::string& release, const Strings& rest) const {
    const std::string built = built_path(release);
    Strings command{"java",
                    "-cp",
                    built + "/classes:" + built + "/lib/*",
                    "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC",
                    "-XX:-UsePerfData",
                    "-Dfile.encoding=UTF-8",
                    "-Dcom.rocketmq.remoting.client.connect.timeout=60000",
                    "-Duser.home=" + home_.path().string(),
                    "-Djava.io.tmpdir=" + home_.path().string(),
                    "-Drocketmq.home.dir=" + home_.path().string(),
                    "-Drocketmq.namesrv.addr=" + name_server_};
    command.insert(command.end(), rest.begin(), rest.end());
    return command;
  }

  [[nodiscard]] Strings scenario(const std::string& release, const std::string& scenario, Strings options = {}) const {
    if (release == "go")
      return {"env", "HOME=" + home_.path().string(), built_path("go-scenarios"), name_server_, scenario, "orders"};
    options.insert(options.end(), {"Scenarios", name_server_, scenario, "orders"});
    return java(release, options);
  }

  // Runs a script of tests/interop, with the packages that are in build/interop/`packages`.
  [[nodiscard]] Strings script(const std::string& packages, const std::string& file) const {
    return {"env",
            "HOME=" + home_.path().string(),
            "PYTHONPATH=" + built_path(packages),
            "PYTHONDONTWRITEBYTECODE=1",
            "NODE_PATH=" + built_path(packages) + "/node_modules",
            file.ends_with(".py") ? "python3" : "node",
            HALFMQ_SOURCE_DIR "/tests/interop/" + file};
  }

  [[nodiscard]] Strings program(const std::string& name) const {
    return {"env", "HOME=" + home_.path().string(), built_path(name)};
  }

 private:
  static std::string built_path(const std::string& name) {
    const std::filesystem::path path = harness::sibling_program("../interop/" + name);
    if (!exists(path))
      throw std::runtime_error("this test needs RocketMQ's clients: run it through scripts/test --all");
    return path;
  }

  std::string name_server_;
  TemporaryDirectory home_;
};

// Returns what it printed.
inline std::string run_to_success(const Strings& command) {
  Process process(command);
  const int status = process.wait(5min);
  CAPTURE(process.errors(), process.output());
  REQUIRE(status == 0);
  return process.output() + process.errors();
}

// Compares what a program has printed with a file in tests/interop/expected, whose comments begin with #.
inline void require_as_expected(const std::string& output, const std::string& file) {
  Strings expected = lines_of(harness::read_file(HALFMQ_SOURCE_DIR "/tests/interop/expected/" + file));
  std::erase_if(expected, [](const std::string& line) { return line.starts_with('#'); });
  Strings lines = lines_of(output);
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("SLF4J"); });
  for (std::size_t line = 0; line < std::min(lines.size(), expected.size()); ++line)
    CHECK(lines[line] == expected[line]);
  REQUIRE(lines.size() == expected.size());
}

inline void await_output(Process& process, const std::string& text) {
  const bool came =
      wait_until([&] { return process.output().find(text) != std::string::npos || process.status(); }, 3min);
  CAPTURE(came, process.errors());
  REQUIRE_THAT(process.output(), Mentions(text));
}

}  // namespace halfmq::test
