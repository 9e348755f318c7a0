# The tests start their brokers and other processes with this too.
halfmq_library(harness broker_process.cpp process.cpp proxy.cpp tally.cpp)

halfmq_program(halfmq-bench
  audited_topic.cpp chaos.cpp driver.cpp main.cpp report.cpp saga.cpp scale.cpp shop.cpp shop_floor.cpp timers.cpp
  transact.cpp txn.cpp)
target_link_libraries(halfmq-bench PRIVATE
  halfmq::checkout halfmq::flags halfmq::harness halfmq::proto Boost::json fmt::fmt ${allocator})
add_dependencies(halfmq-bench halfmq-broker halfmq-checkout)
