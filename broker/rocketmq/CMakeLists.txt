find_package(ZLIB REQUIRED)
pkg_check_modules(compressors REQUIRED IMPORTED_TARGET liblz4 libzstd)

halfmq_library(rocketmq
  bodies.cpp checkers.cpp command.cpp compression.cpp consuming.cpp cursor.cpp deeds.cpp directory.cpp incoming.cpp
  intake.cpp lookup.cpp members.cpp needs.cpp operating.cpp properties.cpp pulls.cpp records.cpp replies.cpp
  retry_queue.cpp send_back.cpp session.cpp signature.cpp)
target_link_libraries(halfmq_rocketmq PUBLIC halfmq::broker
  PRIVATE Boost::json fmt::fmt PkgConfig::compressors PkgConfig::isal ZLIB::ZLIB)
