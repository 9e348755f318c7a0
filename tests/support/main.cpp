#define CATCH_CONFIG_RUNNER
#include "tests/support/catch.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): it is all Catch2.
int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
