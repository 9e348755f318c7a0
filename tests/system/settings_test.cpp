#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

Finished with_file(const std::string& flag, const std::string& text, Strings more = {"check-config"}) {
  const TemporaryDirectory scratch;
  std::ofstream(scratch / "file.toml", std::ios::binary) << text;
  std::filesystem::permissions(scratch / "file.toml", std::filesystem::perms::owner_all);
  more.insert(more.end(), {flag, scratch / "file.toml"});
  return run("halfmq-broker", more);
}

TEST_CASE("a misspelt setting is an error that suggests the near one") {
  CHECK_THAT(with_file("--config", "retension = '1h'").errors, Mentions("did you mean 'retention'?"));
  CHECK_THAT(run("halfmq-broker", {"check-config", "--data-dri=x"}).errors, Mentions("did you mean '--data-dir'?"));
  CHECK_THAT(run("halfmq-broker", {"check-config"}, {.environment = {"HALFMQ_LISTN=x"}}).errors,
             Mentions("did you mean 'HALFMQ_LISTEN'?"));
  CHECK_THAT(with_file("--config", "colour = 'red'").errors, Mentions("unknown setting") && !Mentions("did you mean"));
}

TEST_CASE("settings that cannot start give the status that keeps a supervisor from trying again") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"retension = '1h'", "unknown setting"},
      {"retention = 1h", "file.toml:1"},
      {"retention = 'long'", "not a duration"},
      {"data-dir = '~/data'", "only a shell"},
      {"data-dir = '" HALFMQ_SOURCE_DIR "/README.md'", "not a directory"},
      {"listen = '127.0.0.1:7651'", "same address as --listen"},
      {"listen = '0.0.0.0:0'", "--allow-anonymous"},
      {"tls-cert = 'absent.pem'\ntls-key = 'absent.pem'", "cannot use the TLS certificate"},
  }));
  const Finished checked = with_file("--config", text);
  CHECK(checked.status == 2);
  CHECK_THAT(checked.errors, Mentions(cause));
  CHECK_THAT(harness::read_file(HALFMQ_SOURCE_DIR "/packaging/halfmq.service"), Mentions("RestartPreventExitStatus=2"));
}

TEST_CASE("the effective settings are printed as a file that gives the same, however it is saved") {
  const std::string text = "retention = '1h'\r\nadmin-hosts = ['a', 'b']\r\nallow-plaintext = true\r\n";
  const std::string printed = with_file("--config", text, {"print-config"}).output;
  CHECK_THAT(printed, Mentions("retention = \"1h\"") && Mentions("admin-hosts = \"a,b\"") &&
                          Mentions("allow-plaintext = true") && Mentions("listen = \"127.0.0.1:7650\"") &&
                          Mentions("from the file"));
  CHECK(with_file("--config", printed).output == "The settings are valid.\n");

  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide += {letter, '\0'};
  CHECK(with_file("--config", wide, {"print-config"}).output == printed);
}

TEST_CASE("the packaged config file names every setting, with its true default") {
  std::string uncommented;
  const std::string example = harness::read_file(HALFMQ_SOURCE_DIR "/packaging/halfmq.toml");
  for (const std::string& line : lines_of(example)) {
    if (line.size() > 1 && line[0] == '#' && std::islower(line[1]) != 0) uncommented += line.substr(1) + "\n";
  }
  const Strings defaults = lines_of(run("halfmq-broker", {"print-config"}).output);
  const Strings stated = lines_of(with_file("--config", uncommented, {"print-config"}).output);
  REQUIRE(stated.size() == defaults.size());
  for (std::size_t index = 0; const std::string& line : defaults) {
    CHECK(stated[index++].substr(0, 44) == line.substr(0, 44));
    const std::size_t name = line.find_first_not_of("# ");
    CHECK_THAT(example, Mentions(line.substr(name, line.find(' ', name) - name) + " = "));
  }
}

TEST_CASE("a fault in the users file is named, and no password is") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"[a]\npassword = hunter2", "file.toml:2"},
      {"[a]\nsend.topics = ['x']", "needs a password"},
      {"[a]\npasword = 'hunter2'", "did you mean 'password'?"},
      {"[a]\npassword = 'hunter2'\nsend.topic = ['x']", "did you mean 'topics'?"},
      {"[a]\npassword = 'hunter2'\nsend.topics = 'x'", "it is a list"},
      {"[a]\npassword = 'hunter2'\nsend.topics = ['*x']", "neither a name nor a prefix"},
      {"[a]\npassword = 'hunter2'\nadmin = 'true'", "true or false"},
      {"", "has no user"},
  }));
  CHECK_THAT(with_file("--users-file", text).errors, Mentions(cause) && !Mentions("hunter2"));
}

TEST_CASE("beyond loopback, a listener needs users and TLS, or to be told otherwise by name") {
  const Secrets secrets;
  const std::string listener = GENERATE("--listen", "--rocketmq-listen", "--admin-listen");
  const auto check = [&](Strings flags) {
    flags.insert(flags.end(), {listener, "0.0.0.0:0", "check-config"});
    return run("halfmq-broker", flags).errors;
  };
  CHECK_THAT(check({}), Mentions("--allow-anonymous"));
  CHECK(check({"--allow-anonymous"}).empty());
  CHECK_THAT(check({"--users-file", secrets.users}), Mentions("--allow-plaintext"));
  CHECK(check({"--users-file", secrets.users, "--allow-plaintext"}).empty());
  CHECK(check(secrets.flags()).empty());
  CHECK_THAT(check({"--tls-cert", secrets.certificate, "--tls-key", Secrets().users}),
             Mentions("cannot use the TLS key"));
  std::filesystem::permissions(GENERATE(true, false) ? secrets.users : secrets.key, std::filesystem::perms::all);
  CHECK_THAT(check(secrets.flags()), Mentions("open to every user"));
}

}  // namespace
}  // namespace halfmq::test
