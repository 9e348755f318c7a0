cmake_minimum_required(VERSION 3.22)
project(tutorial LANGUAGES CXX)

find_package(halfmq 0.1 REQUIRED)

add_executable(tutorial tutorial.cpp)
target_link_libraries(tutorial PRIVATE halfmq::producer halfmq::consumer halfmq::sqlite)
