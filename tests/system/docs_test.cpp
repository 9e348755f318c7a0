#include <filesystem>

#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

namespace fs = std::filesystem;

std::string without_indentation(const std::string& text) {
  std::string stripped = "\n";
  for (const auto& line : lines_of(text))
    stripped += line.substr(std::min(line.size(), line.find_first_not_of(' '))) + "\n";
  return stripped;
}

TEST_CASE("every C++ snippet in the documentation is cut from an example") {
  const fs::path root = HALFMQ_SOURCE_DIR;
  std::string examples;
  for (const auto& file : fs::recursive_directory_iterator(root / "examples")) {
    if (file.is_regular_file()) examples += without_indentation(harness::read_file(file));
  }
  std::vector<fs::path> pages(fs::directory_iterator(root / "docs"), {});
  pages.push_back(root / "README.md");

  const std::string fence = "```cpp\n";
  int snippets = 0;
  for (const auto& page : pages) {
    const std::string text = harness::read_file(page);
    for (auto at = text.find(fence); at != std::string::npos; at = text.find(fence, at), ++snippets) {
      at += fence.size();
      const std::string snippet = text.substr(at, text.find("```", at) - at);
      CAPTURE(page, snippet);
      CHECK(examples.find(without_indentation(snippet)) != std::string::npos);
    }
  }
  CHECK(snippets > 0);
}

TEST_CASE("every link in the documentation leads to a file and a heading") {
  const fs::path root = HALFMQ_SOURCE_DIR;
  std::vector<fs::path> pages{root / "README.md"};
  std::copy_if(fs::directory_iterator(root / "docs"), {}, std::back_inserter(pages),
               [](const fs::path& file) { return file.extension() == ".md"; });
  for (const auto& page : pages) {
    const std::string text = harness::read_file(page);
    for (auto at = text.find("]("); at != std::string::npos; at = text.find("](", at + 1)) {
      const std::string link = text.substr(at + 2, text.find(')', at) - at - 2);
      if (link.find(' ') != std::string::npos || link.empty()) continue;  // A lambda in a snippet.
      const auto hash = link.find('#');
      const fs::path target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      CAPTURE(page, link);
      CHECK(exists(target));
      std::string headings = harness::read_file(target);
      for (char& letter : headings)
        letter = letter == ' ' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      if (hash != std::string::npos) CHECK(headings.find("#-" + link.substr(hash + 1) + "\n") != std::string::npos);
    }
  }
}

TEST_CASE("the examples do what they say") {
  const BrokerProcess broker;
  const TemporaryDirectory scratch;
  const auto example = [&](const std::string& name) {
    Process process(
        {"env", "-C", scratch.path(), harness::sibling_program("halfmq-example-" + name), broker.address()});
    CHECK(process.wait() == 0);
    return process.output() + process.errors();
  };
  CHECK_THAT(example("handle"), Mentions("stored as ") && Mentions("\ncommitted\n"));
  CHECK(example("hook") == "placed order 1\n");
  CHECK(example("receive") == "order 16 paid\norder 17 paid\nan order\n");
  CHECK(example("pipelined") == "stored 1000, handled 1000\n");
  CHECK(example("batch") == "debit 5\ncredit 5\n");
  CHECK(example("delay") == "delayed, then cancelled\n");
  CHECK(example("filter") == "500\n");
  CHECK(example("saga") == "no trip: return is full\ncommitted\n");
  CHECK(example("sql") == "0.15 off for everyone\nthat code is taken\n");
  CHECK(example("event_loop") == "42.00\n");
  CHECK(example("payments") == "order 2 is unpaid\n");
  CHECK(example("health") == "connected, 1 stored\n");
  CHECK(example("conformance") == "0 faults\n");
  CHECK(example("driver") == "visit 1\n");
  CHECK(visible(broker, "visits") == Strings{"1"});
}

}  // namespace
}  // namespace halfmq::test
