halfmq_library(listing csv.cpp listing.cpp)
target_link_libraries(halfmq_listing PUBLIC Boost::json PRIVATE fmt::fmt halfmq::proto)
