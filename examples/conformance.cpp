// Checks an adapter. Yours would take the place of the ready-made one. It keeps its database in the current directory.
#include "examples/example.hpp"
#include "halfmq/sqlite.hpp"
#include "halfmq/testing.hpp"

namespace {

void example(const halfmq::ConnectionOptions& /*connection*/) {
  const std::shared_ptr<halfmq::Database> adapter = halfmq::Sqlite::open("scratch.db").value();

  const std::vector<std::string> faults = halfmq::testing::check_adapter(*adapter);
  for (const std::string& fault : faults) std::cerr << fault << '\n';
  std::cout << faults.size() << " faults\n";
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
