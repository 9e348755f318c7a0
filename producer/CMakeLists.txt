halfmq_sdk(producer batch.cpp marker_watch.cpp producer.cpp publish_in.cpp transact.cpp transaction.cpp)
target_link_libraries(halfmq_producer PUBLIC halfmq::client)
