halfmq_sdk(consumer consumer.cpp dedup_table.cpp deduplicating.cpp receiver.cpp subscriber.cpp workload.cpp)
target_link_libraries(halfmq_consumer PUBLIC halfmq::client)
