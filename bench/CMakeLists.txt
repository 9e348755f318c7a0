# The tests start their brokers and other processes with this too.
halfmq_folders(harness harness)
target_link_libraries(halfmq_harness PUBLIC halfmq::testing)

halfmq_program(halfmq-bench
  audited_topic.cpp background_load.cpp chaos.cpp cluster_faults.cpp driver.cpp main.cpp report.cpp rocketmq.cpp rocketmq_wire.cpp saga.cpp scale.cpp
  shop.cpp checkout_processes.cpp timers.cpp transact.cpp txn.cpp)
target_link_libraries(halfmq-bench PRIVATE
  halfmq::checkout halfmq::flags halfmq::harness halfmq::rocketmq Boost::json fmt::fmt ${allocator})
add_dependencies(halfmq-bench halfmq-broker halfmq-checkout)

add_library(halfmq_bare_schemas STATIC)
halfmq_schema(halfmq_bare_schemas bench/bare/bare)
halfmq_program(halfmq-bare-loop bare/bare_loop.cpp)
target_link_libraries(halfmq-bare-loop PRIVATE halfmq_bare_schemas Boost::headers fmt::fmt PkgConfig::isal)
