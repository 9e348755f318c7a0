find_package(ZLIB REQUIRED)
pkg_check_modules(compressors REQUIRED IMPORTED_TARGET liblz4 libzstd)

halfmq_folders(rocketmq .)
target_link_libraries(halfmq_rocketmq PUBLIC halfmq::protocols
  PRIVATE Boost::json fmt::fmt PkgConfig::compressors PkgConfig::isal ZLIB::ZLIB)
