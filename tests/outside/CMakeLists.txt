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

add_executable(outside outside.cpp)
target_link_libraries(outside PRIVATE halfmq::consumer halfmq::producer halfmq::sqlite halfmq::workflow)
