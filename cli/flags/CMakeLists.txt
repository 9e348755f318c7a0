halfmq_library(flags flags.cpp)
target_link_libraries(halfmq_flags PUBLIC CLI11::CLI11 PRIVATE halfmq::proto)
