find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
include(Catch)

add_library(halfmq_test_main OBJECT support/main.cpp)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # It includes more of Catch2.
target_link_libraries(halfmq_test_main PUBLIC Catch2::Catch2)

# halfmq_tests(NAME GLOB...) makes build/bin/NAME.
function(halfmq_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE halfmq_test_main Boost::json)
  target_compile_definitions(${name} PRIVATE HALFMQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endfunction()

# Those on a simulated disk and clock.
halfmq_tests(halfmq-sim-tests cluster/*.cpp core/*.cpp rocketmq/*.cpp simulator/*.cpp storage/*.cpp support/sim_*.cpp)
target_link_libraries(halfmq-sim-tests PRIVATE halfmq::rocketmq PkgConfig::nghttp2 rapidcheck ZLIB::ZLIB)
catch_discover_tests(halfmq-sim-tests PROPERTIES TIMEOUT 600)

# Those of the real programs.
halfmq_tests(halfmq-tests
  browser/*.cpp client/*.cpp database/*.cpp interop/*.cpp system/*.cpp support/databases.cpp support/real.cpp)
target_link_libraries(halfmq-tests PRIVATE
  halfmq::consumer halfmq::harness halfmq::producer halfmq::proto halfmq::server halfmq::workflow
  halfmq::databases halfmq::mysql halfmq::postgresql halfmq::sqlite)
add_dependencies(halfmq-tests programs)
catch_discover_tests(halfmq-tests TEST_SPEC "~[alone]~[interop]" PROPERTIES TIMEOUT 600)
catch_discover_tests(halfmq-tests TEST_SPEC "[interop]" PROPERTIES TIMEOUT 600 LABELS interop)
catch_discover_tests(halfmq-tests TEST_SPEC "[alone]" PROPERTIES TIMEOUT 600 RUN_SERIAL ON)

foreach(target halfmq_test_main halfmq-sim-tests halfmq-tests)
  halfmq_configure(${target})
  target_compile_options(${target} PRIVATE -O0) # Optimising them would take longer than running them.
endforeach()

# Only Clang links this; see scripts/sanitize.
add_executable(halfmq-fuzz EXCLUDE_FROM_ALL fuzz/fuzz.cpp support/sim_disk.cpp)
halfmq_configure(halfmq-fuzz)
target_link_libraries(halfmq-fuzz PRIVATE halfmq::rocketmq Boost::json -fsanitize=fuzzer)
