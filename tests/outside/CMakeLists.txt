# Somebody else's project. With -DHALFMQ_GIT=URL it builds the SDKs itself.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

if(HALFMQ_GIT)
  include(FetchContent)
  FetchContent_Declare(halfmq GIT_REPOSITORY ${HALFMQ_GIT} GIT_TAG ${HALFMQ_TAG})
  FetchContent_MakeAvailable(halfmq)
else()
  find_package(halfmq 0.1 REQUIRED)
endif()

set(sdks halfmq::consumer halfmq::producer halfmq::sqlite halfmq::workflow)
add_executable(outside outside.cpp)
target_link_libraries(outside PRIVATE ${sdks})

add_executable(unit_test unit_test.cpp)
target_link_libraries(unit_test PRIVATE ${sdks} halfmq::testing)

# The same inside a shared library, main() and all, and with every adapter.
add_library(plugin SHARED outside.cpp)
target_link_libraries(plugin PRIVATE ${sdks} halfmq::databases)
target_link_options(plugin PRIVATE -Wl,--no-undefined)

# The same beside the application's own Boost and Protobuf.
if(OTHER_BOOST)
  find_package(Protobuf REQUIRED)
  add_executable(neighbour neighbour.cpp outside.cpp)
  target_include_directories(neighbour PRIVATE ${OTHER_BOOST})
  target_link_libraries(neighbour PRIVATE ${sdks} protobuf::libprotobuf)
endif()
