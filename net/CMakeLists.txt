halfmq_library(net stream.cpp)
halfmq_ship(net)
target_link_libraries(halfmq_net PRIVATE Boost::headers OpenSSL::SSL)
